// Package speed works out how fast a transfer is going.
package speed

import "time"

// Meter averages over the shortest recent past that has both its Span and its Steps.
type Meter struct {
	Span time.Duration
	// Steps counts the intervals between observations. It is at least 1.
	Steps int

	samples []sample
}

type sample struct {
	at   time.Time
	done int64
}

// Observe takes the bytes done so far, and returns the rate in bytes a second.
// A count that has fallen means that the transfer began again.
func (m *Meter) Observe(now time.Time, done int64) float64 {
	if n := len(m.samples); n > 0 && done < m.samples[n-1].done {
		m.samples = nil
	}
	m.samples = append(m.samples, sample{now, done})
	for len(m.samples) > max(m.Steps, 1)+1 && now.Sub(m.samples[1].at) >= m.Span {
		m.samples = m.samples[1:]
	}
	oldest := m.samples[0]
	if !now.After(oldest.at) {
		return 0
	}
	return float64(done-oldest.done) / now.Sub(oldest.at).Seconds()
}
