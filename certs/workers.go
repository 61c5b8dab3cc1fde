package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"time"

	"github.com/decant-project/decant/pkg/worker"
)

var errNoAuthority = errors.New("no certificate authority is loaded yet")

// Workers issues the certificates of worker pods and reaches those pods. It is
// safe for concurrent use. The zero value has no authority until Replace.
//
// A worker never learns of an authority that is newer than itself. Each
// certificate therefore comes with its issuer cross-signed by every former one.
type Workers struct {
	state atomic.Pointer[workerState]
}

type workerState struct {
	ring         Ring
	roots        *x509.CertPool
	endorsements [][]byte
	controlPlane *tls.Certificate
}

// GenerateWorkers returns Workers under a new authority that lives in memory only.
func GenerateWorkers() (*Workers, error) {
	ring, _, err := Ring{}.Advance(Policy{Name: "decant workers", Lifetime: 24 * time.Hour}, time.Now(), false)
	if err != nil {
		return nil, err
	}
	w := &Workers{}
	return w, w.Replace(ring)
}

// Replace puts a ring that has a signer in force.
func (w *Workers) Replace(ring Ring) error {
	state := &workerState{ring: ring, roots: x509.NewCertPool()}
	for _, a := range ring.All() {
		state.roots.AddCert(a.Certificate)
	}
	for _, former := range ring.Former {
		if former.Key == nil {
			continue
		}
		endorsement, err := former.endorse(*ring.Signer)
		if err != nil {
			return err
		}
		state.endorsements = append(state.endorsements, endorsement)
	}
	var err error
	if state.controlPlane, err = state.issue(worker.ControlPlaneName, x509.ExtKeyUsageClientAuth); err != nil {
		return err
	}
	w.state.Store(state)
	return nil
}

func (s *workerState) issue(dnsName string, usages ...x509.ExtKeyUsage) (*tls.Certificate, error) {
	signer := s.ring.Signer
	pair, err := signer.issue([]string{dnsName}, time.Now(), signer.Certificate.NotAfter, usages...)
	if err != nil {
		return nil, err
	}
	pair.Certificate = append(pair.Certificate, s.endorsements...)
	return pair, nil
}

// Issue returns a worker's certificate chain, good for serving and as a client,
// its key, and the authorities that it should trust.
func (w *Workers) Issue(dnsName string) (certPEM, keyPEM, caPEM []byte, err error) {
	state := w.state.Load()
	if state == nil {
		return nil, nil, nil, errNoAuthority
	}
	pair, err := state.issue(dnsName, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, nil, nil, err
	}
	certPEM, keyPEM, err = encodePair(pair)
	return certPEM, keyPEM, state.ring.Bundle(), err
}

// ClientTLS returns the configuration with which the control plane reaches the
// worker of that name. It holds the authorities of this moment: ask anew for each connection.
func (w *Workers) ClientTLS(serverName string) *tls.Config {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	if state := w.state.Load(); state != nil {
		config.RootCAs = state.roots
		config.Certificates = []tls.Certificate{*state.controlPlane}
	}
	return config
}

// Issuer identifies the authority that signs now. It is valid as a label value.
// Asked before Issue, it never names a later authority than the one that signs.
func (w *Workers) Issuer() string {
	state := w.state.Load()
	if state == nil {
		return ""
	}
	return state.ring.Signer.ID()
}

// Honours reports whether workers that were issued under that authority can still be reached.
func (w *Workers) Honours(issuer string) bool { return time.Now().Before(w.Term(issuer).End) }

// Term is how long the workers of one authority serve.
type Term struct {
	// Renew is when one that has nothing to do should make way for a new one, and End when none can be reached any more.
	Renew, End time.Time
}

// Term returns the term of that authority's workers, which is zero if it is not known.
// They are renewed in the last third of its life, provided that another signs by then.
func (w *Workers) Term(issuer string) Term {
	state := w.state.Load()
	if state == nil {
		return Term{}
	}
	for _, a := range state.ring.All() {
		if a.ID() != issuer {
			continue
		}
		end := a.Certificate.NotAfter
		renew := end.Add(-end.Sub(a.created()) / 3)
		if issuer == state.ring.Signer.ID() && !time.Now().Before(renew) {
			renew = end
		}
		return Term{Renew: renew, End: end}
	}
	return Term{}
}
