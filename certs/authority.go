// Package certs makes and rotates Decant's certificate authorities and the
// certificates under them. It works in memory; storing a Ring is the caller's job.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"time"
)

// backdate lets a machine whose clock is behind accept a certificate at once.
const backdate = 5 * time.Minute

// Authority is one generation of a Ring: a P-256 key and its self-signed certificate.
type Authority struct {
	Certificate *x509.Certificate
	// Key is nil once the authority has expired.
	Key *ecdsa.PrivateKey
}

func newAuthority(name string, now time.Time, lifetime time.Duration) (Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		// Path building goes by subject, so each generation has its own.
		Subject:               pkix.Name{CommonName: name + " " + rand.Text()[:8]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return Authority{}, err
	}
	certificate, err := x509.ParseCertificate(der)
	return Authority{Certificate: certificate, Key: key}, err
}

// ID names the authority. It is valid as a label value.
func (a Authority) ID() string {
	sum := sha256.Sum256(a.Certificate.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:8])
}

// PublicKey returns the key that verifies what the authority signed.
func (a Authority) PublicKey() *ecdsa.PublicKey {
	public, _ := a.Certificate.PublicKey.(*ecdsa.PublicKey)
	return public
}

func (a Authority) created() time.Time { return a.Certificate.NotBefore.Add(backdate) }

func (a Authority) expired(now time.Time) bool { return !now.Before(a.Certificate.NotAfter) }

// issue makes a key and a certificate for it, which never outlasts the authority.
func (a Authority) issue(dnsNames []string, now, notAfter time.Time, usages ...x509.ExtKeyUsage) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if notAfter.After(a.Certificate.NotAfter) {
		notAfter = a.Certificate.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "decant"},
		DNSNames:              dnsNames,
		NotBefore:             now.Add(-backdate),
		NotAfter:              notAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           usages,
		BasicConstraintsValid: true,
	}, a.Certificate, &key.PublicKey, a.Key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// endorse cross-signs a later authority, so that whoever trusts only a accepts what that one issues.
func (a Authority) endorse(later Authority) ([]byte, error) {
	template := *later.Certificate
	template.SerialNumber = nil
	return x509.CreateCertificate(rand.Reader, &template, a.Certificate, later.Certificate.PublicKey, a.Key)
}

func encodeCertificates(chain [][]byte) (out []byte) {
	for _, der := range chain {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return out
}

func encodePair(pair *tls.Certificate) (certPEM, keyPEM []byte, err error) {
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	return encodeCertificates(pair.Certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}
