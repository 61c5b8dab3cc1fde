package token

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-cmp/cmp"
)

var (
	source = Source{Kind: "PersistentVolumeClaim", Namespace: "golden", Name: "fedora", UID: "1"}
	upload = Upload{Namespace: "team", Name: "disk", UID: "2"}
	grant  = Grant{Source: source, TargetNamespace: "team", TargetGenerateName: "vm-"}
)

// must unwraps a result that no test expects to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func signerOf(keys *Keys) Key { return (*keys.set.Load())[0] }

func TestEachKindVerifiesAsItselfAlone(t *testing.T) {
	keys := must(Generate())
	expires := time.Now().Add(time.Minute).Truncate(time.Second)
	upload, grant := upload, grant
	upload.Expires, grant.NotAfter = expires, expires
	clone := Clone{Source: source, TargetNamespace: "team", Expires: expires}
	kinds := []struct {
		signed string
		want   any
		verify func(string) (any, error)
	}{
		{must(keys.IssueUpload(upload)), upload, func(raw string) (any, error) { return keys.VerifyUpload(raw) }},
		{must(keys.IssueClone(clone)), clone, func(raw string) (any, error) { return keys.VerifyClone(raw) }},
		{must(keys.IssueGrant(grant)), grant, func(raw string) (any, error) { return keys.VerifyGrant(raw, time.Now()) }},
	}
	for i, issued := range kinds {
		for j, expected := range kinds {
			got, err := expected.verify(issued.signed)
			if i == j && (err != nil || !cmp.Equal(got, issued.want)) {
				t.Errorf("%T came back as %+v, %v", issued.want, got, err)
			}
			if i != j && !errors.Is(err, ErrWrongPurpose) {
				t.Errorf("%T presented as %T: %v", issued.want, expected.want, err)
			}
		}
	}
}

func TestBadTokensAreInvalid(t *testing.T) {
	keys, stranger := must(Generate()), must(Generate())
	key := signerOf(keys)
	good := must(keys.IssueUpload(upload))
	parts := strings.Split(good, ".")
	payload := string(must(base64.RawURLEncoding.DecodeString(parts[1])))
	signed := func(method jwt.SigningMethod, with any, change func(jwt.MapClaims)) string {
		body := jwt.MapClaims{"iss": issuer, "aud": forUpload.audience, "iat": time.Now().Unix(), "exp": time.Now().Unix() + 60}
		change(body)
		token := jwt.NewWithClaims(method, body)
		token.Header["kid"] = key.ID
		return must(token.SignedString(with))
	}
	asIs := func(jwt.MapClaims) {}
	if _, err := keys.VerifyUpload(signed(algorithm, key.Private, asIs)); err != nil {
		t.Fatalf("the cases start from a token that is refused: %v", err)
	}

	for name, raw := range map[string]string{
		"empty":               "",
		"not a token":         "letmein",
		"oversized":           good + strings.Repeat("A", maxLength),
		"no signature":        parts[0] + "." + parts[1] + ".",
		"altered":             parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(payload, "disk", "root", 1))) + "." + parts[2],
		"unsigned":            signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, asIs),
		"public key as HMAC":  signed(jwt.SigningMethodHS256, must(x509.MarshalPKIXPublicKey(key.Public)), asIs),
		"unknown key":         must(stranger.IssueUpload(upload)),
		"other key, known id": signed(algorithm, signerOf(stranger).Private, asIs),
		"no expiry":           signed(algorithm, key.Private, func(c jwt.MapClaims) { delete(c, "exp") }),
		"no time of issue":    signed(algorithm, key.Private, func(c jwt.MapClaims) { delete(c, "iat") }),
		"other issuer":        signed(algorithm, key.Private, func(c jwt.MapClaims) { c["iss"] = "other" }),
		"lasts for years":     signed(algorithm, key.Private, func(c jwt.MapClaims) { c["exp"] = time.Now().AddDate(10, 0, 0).Unix() }),
	} {
		if _, err := keys.VerifyUpload(raw); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUploadTokenExpiresOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := must(Generate())
		raw := must(keys.IssueUpload(upload))
		time.Sleep(DefaultUploadLifetime - time.Second)
		if _, err := keys.VerifyUpload(raw); err != nil {
			t.Errorf("a second before its end: %v", err)
		}
		time.Sleep(time.Second)
		if _, err := keys.VerifyUpload(raw); !errors.Is(err, ErrExpired) {
			t.Errorf("at its end: %v", err)
		}
	})
}

func TestGrantGoesByCreationTimeAndOutlivesItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := must(Generate())
		created, old := time.Now(), signerOf(keys)
		raw := must(keys.IssueGrant(grant))
		time.Sleep(3 * 365 * 24 * time.Hour)
		late := must(keys.IssueGrant(grant))
		keys.Replace([]Key{signerOf(must(Generate())), {ID: old.ID, Public: old.Public, Until: created.Add(time.Hour)}})

		for name, c := range map[string]struct {
			raw     string
			created time.Time
			want    error
		}{
			"years later":                   {raw, created, nil},
			"clocks a minute apart":         {raw, created.Add(-time.Minute), nil},
			"copied to a later volume":      {raw, created.Add(time.Hour), ErrExpired},
			"copied to an earlier volume":   {raw, created.Add(-time.Hour), ErrInvalid},
			"signed after its key was done": {late, time.Now(), ErrInvalid},
		} {
			if _, err := keys.VerifyGrant(c.raw, c.created); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	})
}

func TestLongestNamesFit(t *testing.T) {
	keys := must(Generate())
	namespace, name := strings.Repeat("n", 63), strings.Repeat("v", 253)
	long := Grant{Source{"PersistentVolumeClaim", namespace, name, "0b9f2a52-6a36-4f5c-9d55-0f4f3f6f7a11"}, namespace, name, name, time.Now()}
	if _, err := keys.VerifyGrant(must(keys.IssueGrant(long)), time.Now()); err != nil {
		t.Error(err)
	}
}

func TestWhatCannotBeIssued(t *testing.T) {
	keys := must(Generate())
	for name, err := range map[string]error{
		"no key":        errorOf(new(Keys).IssueUpload(upload)),
		"too long":      errorOf(keys.IssueUpload(Upload{Expires: time.Now().Add(2 * MaxUploadLifetime)})),
		"no source UID": errorOf(keys.IssueClone(Clone{TargetNamespace: "team", Expires: time.Now()})),
		"no expiry":     errorOf(keys.IssueClone(Clone{Source: source, TargetNamespace: "team"})),
	} {
		if err == nil {
			t.Errorf("%s: issued", name)
		}
	}
}
