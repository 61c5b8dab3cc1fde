package uploadwire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// ID names a resumable upload, as "length-nonce-check". It carries all that is
// needed to start over, so it stays good when a worker and its memory are lost.
// It is no credential: the check only ties it to one claim.
type ID string

// NewID names an upload of length bytes to a claim. Without a key, it is random.
func NewID(claimUID string, length int64, key string) ID {
	if key == "" {
		key = rand.Text()
	}
	stem := strconv.FormatInt(length, 10) + "-" + fingerprint(key)
	return ID(stem + "-" + fingerprint(claimUID+"/"+stem))
}

// For reports whether NewID gave id for that claim.
func (id ID) For(claimUID string) bool {
	fields := strings.Split(string(id), "-")
	if len(fields) != 3 || id.Length() <= 0 {
		return false
	}
	if nonce, err := hex.DecodeString(fields[1]); err != nil || len(nonce) != fingerprintSize {
		return false
	}
	return fields[2] == fingerprint(claimUID+"/"+fields[0]+"-"+fields[1])
}

// Length is the length of the whole upload, or 0 if id is malformed.
func (id ID) Length() int64 {
	text, _, _ := strings.Cut(string(id), "-")
	length, _ := ParseCount(text)
	return length
}

// ParseCount reads an offset or a length, which has digits only.
func ParseCount(text string) (int64, bool) {
	count, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, false
	}
	return int64(count), true
}

const fingerprintSize = 10

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:fingerprintSize])
}
