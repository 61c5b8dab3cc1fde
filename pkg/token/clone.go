package token

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// MaxCloneLifetime is the longest that a clone token can last.
	MaxCloneLifetime = 366 * 24 * time.Hour

	// grantWindow is how far a DataVolume's creation may lie from the signing of
	// its grant. It covers the rest of admission, and clocks that disagree.
	grantWindow = 5 * time.Minute
)

var (
	forClone = purpose{audience: "clone.decant.io", longest: MaxCloneLifetime}
	forGrant = purpose{audience: "grant.decant.io", longest: grantWindow}
)

// Source is what a clone reads.
type Source struct {
	// Kind is "PersistentVolumeClaim" or "VolumeSnapshot".
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is set in a clone token, and in a grant that was made from one.
	UID types.UID `json:"uid,omitempty"`
}

// Clone is an owner's leave for one namespace to clone one source.
type Clone struct {
	Source          Source    `json:"source"`
	TargetNamespace string    `json:"targetNamespace"`
	Expires         time.Time `json:"-"`
}

// IssueClone signs a clone token.
func (k *Keys) IssueClone(c Clone) (string, error) {
	if c.Source.UID == "" || c.TargetNamespace == "" || c.Expires.IsZero() {
		return "", errors.New("a clone token needs its source's UID, a target namespace and an expiry")
	}
	return sign(k, forClone, c, c.Expires)
}

// VerifyClone returns what a clone token allows. The caller compares source and target.
func (k *Keys) VerifyClone(raw string) (Clone, error) {
	got, err := verify[Clone](k, forClone, raw, time.Now())
	if err != nil {
		return Clone{}, err
	}
	got.About.Expires = got.ExpiresAt.Time
	return got.About, nil
}

// Grant records that admission allowed one DataVolume to clone one source.
type Grant struct {
	Source          Source `json:"source"`
	TargetNamespace string `json:"targetNamespace"`
	TargetName      string `json:"targetName,omitempty"`
	// TargetGenerateName stands in for a name that the API server has yet to choose.
	TargetGenerateName string `json:"targetGenerateName,omitempty"`
	// NotAfter is the expiry of the clone token that the grant was made from, if any.
	NotAfter time.Time `json:"notAfter,omitzero"`
}

// IssueGrant signs a grant for a DataVolume that is being created now.
func (k *Keys) IssueGrant(g Grant) (string, error) {
	return sign(k, forGrant, g, time.Now().Add(grantWindow))
}

// VerifyGrant returns the grant of a DataVolume with the given creation time.
// It does not read the clock, so a clone can wait for as long as it must. The
// caller compares source and target, and checks NotAfter before each read of the source.
func (k *Keys) VerifyGrant(raw string, created time.Time) (Grant, error) {
	got, err := verify[Grant](k, forGrant, raw, created)
	if err != nil {
		return Grant{}, err
	}
	if got.IssuedAt.Sub(created) > grantWindow {
		return Grant{}, fmt.Errorf("%w: it was issued after the DataVolume was created", ErrInvalid)
	}
	return got.About, nil
}
