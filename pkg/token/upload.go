package token

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// DefaultUploadLifetime is how long an upload token lasts unless its expiry is stated.
	DefaultUploadLifetime = 5 * time.Minute
	// MaxUploadLifetime is the longest that an upload token can last.
	MaxUploadLifetime = 24 * time.Hour
)

var forUpload = purpose{audience: "upload.decant.io", longest: MaxUploadLifetime}

// Upload is leave to send bytes to one volume.
type Upload struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is that of the DataVolume of this name if there is one, and else the claim's.
	UID types.UID `json:"uid"`
	// Expires is when requests stop being accepted. Zero means DefaultUploadLifetime from now.
	Expires time.Time `json:"-"`
}

// IssueUpload signs an upload token.
func (k *Keys) IssueUpload(u Upload) (string, error) {
	if u.Expires.IsZero() {
		u.Expires = time.Now().Add(DefaultUploadLifetime)
	}
	return sign(k, forUpload, u, u.Expires)
}

// VerifyUpload returns what an upload token opens. The caller compares the UID with the volume's.
func (k *Keys) VerifyUpload(raw string) (Upload, error) {
	got, err := verify[Upload](k, forUpload, raw, time.Now())
	if err != nil {
		return Upload{}, err
	}
	got.About.Expires = got.ExpiresAt.Time
	return got.About, nil
}
