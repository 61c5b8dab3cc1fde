package certs

import (
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

// Serving is one replica's server certificate. Its key never leaves memory. It
// is safe for concurrent use.
type Serving struct {
	dnsNames []string
	lifetime time.Duration

	mu      sync.Mutex
	signer  *Authority
	current *tls.Certificate
	renewAt time.Time
}

// NewServing returns a Serving for those names, which has no authority until Replace.
func NewServing(lifetime time.Duration, dnsNames ...string) *Serving {
	return &Serving{dnsNames: dnsNames, lifetime: lifetime}
}

// Replace puts a ring that has a signer in force.
func (s *Serving) Replace(ring Ring) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signer == nil || s.signer.ID() != ring.Signer.ID() {
		s.signer, s.current = ring.Signer, nil
	}
}

// Certificate returns the certificate to present, which it renews half-way through its life.
func (s *Serving) Certificate() (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signer == nil {
		return nil, errNoAuthority
	}
	if now := time.Now(); s.current == nil || !now.Before(s.renewAt) {
		renewed, err := s.signer.issue(s.dnsNames, now, now.Add(s.lifetime), x509.ExtKeyUsageServerAuth)
		if err != nil {
			return nil, err
		}
		s.current, s.renewAt = renewed, now.Add(s.lifetime/2)
	}
	return s.current, nil
}
