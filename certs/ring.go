package certs

import (
	"slices"
	"time"
)

// Ring is the succession of authorities for one purpose. Each goes through
// three stages, given here as parts of its lifetime:
//
//	0 to 1/6    next: trusted everywhere, but signs nothing
//	1/6 to 1/2  signer
//	1/2 to 1    former: what it signed stays valid
//
// The zero Ring is empty; Advance gives it a signer.
type Ring struct {
	// Former holds earlier signers, oldest first.
	Former []Authority
	Signer *Authority
	Next   *Authority
}

// Policy is how a Ring turns.
type Policy struct {
	// Name starts the subject of each authority.
	Name     string
	Lifetime time.Duration
	// KeepExpired is how many expired authorities stay in the ring, without their keys.
	KeepExpired int
}

// Advance returns the ring as it should be now, and whether that differs.
// Published says that everyone who must trust r has been told of all of it;
// until then Next takes over only from a signer that is about to expire.
func (r Ring) Advance(p Policy, now time.Time, published bool) (Ring, bool, error) {
	changed := false
	if r.Next != nil && r.Next.expired(now) {
		r.Next, changed = nil, true
	}
	if r.Next == nil && (r.Signer == nil || !now.Before(r.successionDue(p))) {
		next, err := newAuthority(p.Name, now, p.Lifetime)
		if err != nil {
			return Ring{}, false, err
		}
		r.Next, changed, published = &next, true, false
	}
	if r.Next != nil && (r.Signer == nil || !now.Before(r.lastCall(p)) || published && !now.Before(r.takeoverDue(p))) {
		if r.Signer != nil {
			r.Former = append(slices.Clone(r.Former), *r.Signer)
		}
		r.Signer, r.Next, changed = r.Next, nil, true
	}
	former, pruned := prune(r.Former, now, p.KeepExpired)
	r.Former = former
	return r, changed || pruned, nil
}

// Due returns when Advance will next change a published ring that has a signer.
func (r Ring) Due(p Policy) time.Time {
	times := []time.Time{r.successionDue(p)}
	if r.Next != nil {
		times = []time.Time{r.takeoverDue(p), r.lastCall(p)}
	}
	for _, a := range r.Former {
		if a.Key != nil {
			times = append(times, a.Certificate.NotAfter)
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (r Ring) successionDue(p Policy) time.Time {
	return r.Signer.created().Add(p.span(*r.Signer) / 3)
}

func (r Ring) takeoverDue(p Policy) time.Time {
	return r.Next.created().Add(min(p.span(*r.Signer), p.span(*r.Next)) / 6)
}

func (r Ring) lastCall(p Policy) time.Time {
	return r.Signer.Certificate.NotAfter.Add(-p.span(*r.Signer) / 12)
}

// span is the lifetime that a's stages are parts of. Taking the shorter one lets
// a change of policy work at once, in either direction.
func (p Policy) span(a Authority) time.Duration {
	return min(p.Lifetime, a.Certificate.NotAfter.Sub(a.created()))
}

// prune forgets the keys of expired authorities, and all but the newest keep of those altogether.
func prune(former []Authority, now time.Time, keep int) (kept []Authority, changed bool) {
	for _, a := range slices.Backward(former) {
		if a.expired(now) {
			changed = changed || a.Key != nil || keep == 0
			if keep == 0 {
				continue
			}
			a.Key = nil
			keep--
		}
		kept = append(kept, a)
	}
	slices.Reverse(kept)
	return kept, changed
}

// All returns the ring's authorities, oldest first.
func (r Ring) All() []Authority {
	all := slices.Clone(r.Former)
	for _, a := range []*Authority{r.Signer, r.Next} {
		if a != nil {
			all = append(all, *a)
		}
	}
	return all
}

// Bundle returns, as PEM, the certificates that a peer must trust.
func (r Ring) Bundle() []byte {
	var chain [][]byte
	for _, a := range r.All() {
		chain = append(chain, a.Certificate.Raw)
	}
	return encodeCertificates(chain)
}
