// Package progress asks running workers how far they are. It is best effort:
// a worker that cannot be reached shows no progress, and finishes all the same.
package progress

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/internal/speed"
	"github.com/decant-project/decant/pkg/worker"
)

const (
	firstPoll = time.Second
	interval  = 2 * time.Second
	// window is the number of polls that a rate is averaged over.
	window     = 5
	answerSize = 16 << 10
)

// Worker is a pod to ask.
type Worker struct {
	Pod types.UID
	IP  string
	// Name is the DNS name in its certificate.
	Name string
}

// Poller follows at most one worker for each claim.
type Poller struct {
	// TLS returns the configuration for reaching the worker of that name.
	TLS func(name string) *tls.Config
	// Wake is called when a claim's Sample has changed.
	Wake func(types.NamespacedName)

	mu       sync.Mutex
	followed map[types.NamespacedName]*followed
}

type followed struct {
	Worker
	stop   context.CancelFunc
	latest Sample
}

// Follow polls a claim's worker until Drop is called or ctx ends, and returns its latest Sample.
func (p *Poller) Follow(ctx context.Context, claim types.NamespacedName, target Worker) Sample {
	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.followed[claim]
	if current != nil && current.Worker == target {
		return current.latest
	}
	if current != nil {
		current.stop()
	}
	if p.followed == nil {
		p.followed = map[types.NamespacedName]*followed{}
	}
	ctx, stop := context.WithCancel(ctx)
	p.followed[claim] = &followed{Worker: target, stop: stop}
	go p.poll(ctx, claim, p.followed[claim])
	return Sample{}
}

// Drop stops following a claim's worker.
func (p *Poller) Drop(claim types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if current := p.followed[claim]; current != nil {
		current.stop()
		delete(p.followed, claim)
	}
}

func (p *Poller) poll(ctx context.Context, claim types.NamespacedName, f *followed) {
	client := &http.Client{
		Timeout:       2 * interval,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return (&tls.Dialer{Config: p.TLS(f.Name)}).DialContext(ctx, network, address)
		}},
	}
	defer client.CloseIdleConnections()
	rate := speed.Meter{Steps: window}
	for pause := firstPoll; ; pause = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		answer, err := ask(ctx, client, f.IP)
		if err != nil {
			log.FromContext(ctx).V(2).Info("A worker's progress is unknown", "claim", claim, "error", err)
			continue
		}
		sample := Sample{Progress: answer, Rate: rate.Observe(time.Now(), answer.Done), Known: true}
		p.mu.Lock()
		changed := sample != f.latest
		f.latest = sample
		p.mu.Unlock()
		if changed {
			p.Wake(claim)
		}
	}
}

func ask(ctx context.Context, client *http.Client, ip string) (answer worker.Progress, err error) {
	url := "https://" + net.JoinHostPort(ip, strconv.Itoa(worker.Port)) + worker.ProgressPath
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer, err
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("the worker answered %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, answerSize))
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(body, &answer)
}
