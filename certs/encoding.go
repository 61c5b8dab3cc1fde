package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
)

// storedRing is a Ring as JSON. Replicas of different versions read it, so fields are only ever added.
type storedRing struct {
	Former []Authority `json:"former,omitempty"`
	Signer *Authority  `json:"signer"`
	Next   *Authority  `json:"next,omitempty"`
}

type storedAuthority struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key,omitempty"`
}

// Encode returns the ring, private keys included, in the form that DecodeRing reads.
func (r Ring) Encode() ([]byte, error) {
	return json.Marshal(storedRing(r))
}

// DecodeRing reads a stored ring, and refuses one that could not sign or verify.
func DecodeRing(data []byte) (Ring, error) {
	var stored storedRing
	if err := json.Unmarshal(data, &stored); err != nil {
		return Ring{}, err
	}
	if stored.Signer == nil || stored.Signer.Key == nil || stored.Next != nil && stored.Next.Key == nil {
		return Ring{}, errors.New("a signing key is missing")
	}
	return Ring(stored), nil
}

// MarshalJSON writes the certificate and the private key as DER.
func (a Authority) MarshalJSON() ([]byte, error) {
	stored := storedAuthority{Certificate: a.Certificate.Raw}
	if a.Key != nil {
		var err error
		if stored.Key, err = x509.MarshalECPrivateKey(a.Key); err != nil {
			return nil, err
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON wrote, and checks that its parts belong together.
func (a *Authority) UnmarshalJSON(data []byte) error {
	var stored storedAuthority
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(stored.Certificate)
	if err != nil {
		return err
	}
	if err := certificate.CheckSignatureFrom(certificate); err != nil {
		return fmt.Errorf("a certificate is not self-signed: %w", err)
	}
	public, ok := certificate.PublicKey.(*ecdsa.PublicKey)
	if !ok || public.Curve != elliptic.P256() {
		return errors.New("a certificate is not for a P-256 key")
	}
	*a = Authority{Certificate: certificate}
	if stored.Key == nil {
		return nil
	}
	if a.Key, err = x509.ParseECPrivateKey(stored.Key); err != nil {
		return err
	}
	if !public.Equal(a.Key.Public()) {
		return errors.New("a key does not match its certificate")
	}
	return nil
}
