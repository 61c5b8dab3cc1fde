package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decant-project/decant/pkg/worker"
)

var policy = Policy{Name: "test", Lifetime: 12 * time.Hour}

// must unwraps a result that no test expects to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// advance turns the ring, and passes it through its stored form.
func advance(t *testing.T, r Ring, p Policy, published bool) (Ring, bool) {
	t.Helper()
	r, changed, err := r.Advance(p, time.Now(), published)
	if err != nil {
		t.Fatal(err)
	}
	return must(DecodeRing(must(r.Encode()))), changed
}

func poolOf(bundle []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return pool
}

func TestRingTurnsWithNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const step = 10 * time.Minute
		serving := NewServing(time.Hour, "decant.cdi.svc")
		ring, _ := advance(t, Ring{}, policy, false)
		signers := map[string]bool{}
		// A client may be almost a sixth of the lifetime behind.
		bundles := [][]byte{ring.Bundle()}
		for range 3 * policy.Lifetime / step {
			due := ring.Due(policy)
			var changed bool
			if ring, changed = advance(t, ring, policy, true); changed == time.Now().Before(due) {
				t.Fatalf("at %s, with a change due at %s, changed is %t", time.Now(), due, changed)
			}
			serving.Replace(ring)
			signers[ring.Signer.ID()] = true
			bundles = append(bundles, ring.Bundle())
			stale := bundles[max(0, len(bundles)-int(policy.Lifetime/6/step))]
			if _, err := must(serving.Certificate()).Leaf.Verify(x509.VerifyOptions{DNSName: "decant.cdi.svc", Roots: poolOf(stale)}); err != nil {
				t.Fatalf("at %s: %v", time.Now(), err)
			}
			if len(ring.All()) > 3 {
				t.Fatalf("the ring has grown to %d", len(ring.All()))
			}
			time.Sleep(step)
		}
		if len(signers) != 9 {
			t.Errorf("three lifetimes had %d signers, want 9", len(signers))
		}
	})
}

func TestUnpublishedSuccessorWaitsUntilTheLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring, _ := advance(t, Ring{}, policy, false)
		first := ring.Signer.ID()
		for hour := 1; hour <= 11; hour++ {
			time.Sleep(time.Hour)
			if ring, _ = advance(t, ring, policy, false); (ring.Signer.ID() == first) != (hour < 11) {
				t.Fatalf("after %d of 12 hours the signer is %s; the first was %s", hour, ring.Signer.ID(), first)
			}
		}
	})
}

func TestRingRecoversFromALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keeping := Policy{Name: "test", Lifetime: policy.Lifetime, KeepExpired: 2}
		ring, _ := advance(t, Ring{}, keeping, false)
		for range 4 {
			time.Sleep(5 * time.Hour)
			ring, _ = advance(t, ring, keeping, true)
			time.Sleep(10 * policy.Lifetime)
			if ring, _ = advance(t, ring, keeping, false); ring.Signer.expired(time.Now()) {
				t.Fatal("the signer is expired")
			}
		}
		if len(ring.Former) != 2 || ring.Former[0].Key != nil || ring.Former[1].Key != nil {
			t.Errorf("want two former authorities with no keys, got %+v", ring.Former)
		}
	})
}

func TestShorterLifetimeAppliesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring, _ := advance(t, Ring{}, policy, false)
		first, short := ring.Signer.ID(), Policy{Name: "test", Lifetime: time.Minute}
		for range 3 {
			time.Sleep(10 * time.Second)
			ring, _ = advance(t, ring, short, true)
		}
		if ring.Signer.ID() == first {
			t.Error("the first signer is still there after half of the new lifetime")
		}
	})
}

func TestDecodeRefusesDamage(t *testing.T) {
	ring, _ := advance(t, Ring{}, policy, false)
	other, _ := advance(t, Ring{}, policy, false)
	good := must(ring.Encode())
	for name, data := range map[string][]byte{
		"nothing":     nil,
		"text":        []byte("oops"),
		"no signer":   []byte(`{}`),
		"null former": bytes.Replace(good, []byte(`{"signer"`), []byte(`{"former":[null],"signer"`), 1),
		"cut short":   good[:len(good)/2],
		"no key":      must(Ring{Signer: &Authority{Certificate: ring.Signer.Certificate}}.Encode()),
		"foreign key": must(Ring{Signer: &Authority{Certificate: ring.Signer.Certificate, Key: other.Signer.Key}}.Encode()),
	} {
		if _, err := DecodeRing(data); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// workerTLS is what a worker makes of its files, which never change.
func workerTLS(t *testing.T, w *Workers, name, peer string) *tls.Config {
	t.Helper()
	cert, key, ca, err := w.Issue(name)
	if err != nil {
		t.Fatal(err)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair(cert, key))},
		ServerName:   peer, RootCAs: poolOf(ca), ClientCAs: poolOf(ca), ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func handshake(client, server *tls.Config) error {
	near, far := net.Pipe()
	defer near.Close()
	defer far.Close()
	// A pipe has no buffer, so an alert can find its reader still writing.
	_ = near.SetDeadline(time.Now().Add(time.Second))
	_ = far.SetDeadline(time.Now().Add(time.Second))
	served := make(chan error)
	go func() {
		_, err := tls.Server(far, server).Write([]byte{1})
		served <- err
	}()
	_, err := io.ReadFull(tls.Client(near, client), make([]byte, 1))
	return errors.Join(err, <-served)
}

func TestOldWorkersStayReachableWhileTheyAreHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		oldName, newName := worker.Name(worker.Send, "uid"), worker.Name(worker.Receive, "uid")
		var workers Workers
		var ring Ring
		turn := func() {
			ring, _ = advance(t, ring, policy, true)
			if err := workers.Replace(ring); err != nil {
				t.Fatal(err)
			}
		}
		turn()
		issuer, old := workers.Issuer(), workerTLS(t, &workers, oldName, newName)
		for hour := 1; hour <= 13; hour++ {
			time.Sleep(time.Hour)
			turn()
			honoured := workers.Honours(issuer)
			if honoured != (hour < 12) {
				t.Errorf("after %d of 12 hours, honoured is %t", hour, honoured)
			}
			young := workerTLS(t, &workers, newName, oldName)
			for route, err := range map[string]error{
				"control plane to old": handshake(workers.ClientTLS(oldName), old),
				"young to old":         handshake(young, old),
				"old to young":         handshake(old, young),
			} {
				if (err == nil) != honoured {
					t.Errorf("after %d hours, %s: %v", hour, route, err)
				}
			}
		}
	})
}

func TestWorkersAreRenewedOnlyUnderAnotherSigner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workers, start := must(GenerateWorkers()), time.Now()
		expect := func(renew time.Duration) {
			t.Helper()
			if got := workers.Term(workers.Issuer()); got.Renew.Sub(start) != renew || got.End.Sub(start) != 24*time.Hour {
				t.Errorf("after %s, the term is %v", time.Since(start), got)
			}
		}
		expect(16 * time.Hour)
		time.Sleep(16 * time.Hour)
		expect(24 * time.Hour)
	})
}

func TestWorkersAreToldApart(t *testing.T) {
	ours, theirs := must(GenerateWorkers()), must(GenerateWorkers())
	one, other := worker.Name(worker.Upload, "one"), worker.Name(worker.Upload, "other")
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ours.state.Load().ring.Signer.created().Add(time.Minute)))
		server := workerTLS(t, ours, one, "")
		if err := handshake(ours.ClientTLS(one), server); err != nil {
			t.Error(err)
		}
		if handshake(ours.ClientTLS(other), server) == nil {
			t.Error("a worker passed for that of another claim")
		}
		if handshake(theirs.ClientTLS(one), server) == nil || handshake(new(Workers).ClientTLS(one), server) == nil {
			t.Error("another installation reached our worker")
		}
	})
}
