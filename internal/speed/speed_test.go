package speed

import (
	"testing"
	"time"
)

func TestRateFollowsTheRecentPast(t *testing.T) {
	m := Meter{Span: 10 * time.Second}
	var rate float64
	start := time.Now()
	at := func(second int64) time.Time { return start.Add(time.Duration(second) * time.Second) }
	for second := range int64(60) {
		rate = m.Observe(at(second), min(second, 30)*1000+second)
	}
	if rate != 1 {
		t.Errorf("rate %v after a slowdown, want 1", rate)
	}
	if rate := m.Observe(at(60), 0); rate != 0 {
		t.Errorf("rate %v after a restart, want 0", rate)
	}
}

func TestAStalledRateFallsToZero(t *testing.T) {
	m := Meter{Steps: 5}
	var rates []float64
	for second, done := range []int64{0, 100, 100, 100, 100, 100, 100, 0} {
		rates = append(rates, m.Observe(time.Unix(int64(second), 0), done))
	}
	if rates[1] != 100 || rates[2] != 50 || rates[6] != 0 || rates[7] != 0 {
		t.Errorf("rates were %v", rates)
	}
}
