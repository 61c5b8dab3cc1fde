package sizing

import (
	"math"
	"testing"
)

func TestClaim(t *testing.T) {
	for _, tc := range []struct {
		disk     int64
		overhead float64
		want     int64
	}{
		{10240 * MiB, 0.06, 11381663335},
		{10240 * MiB, 0, 10240 * MiB},
		{MiB + 1, 0, 2 * MiB},
		{64 * MiB, 0.06, 87 * MiB},
		{512 * MiB, 0.06, 610 * MiB},
		{2048 * MiB, 0.06, 2240 * MiB},
		{1024 * MiB, 0.5, 1536 * MiB},
		{math.MaxInt64, 0.06, math.MaxInt64},
	} {
		if got := Claim(tc.disk, tc.overhead); got != tc.want {
			t.Errorf("Claim(%d, %v) = %d, want %d", tc.disk, tc.overhead, got, tc.want)
		}
	}
}

func TestDiskUndoesClaim(t *testing.T) {
	for _, overhead := range []float64{0, 0.055, 0.06, 0.3, 1} {
		for disk := int64(MiB); disk < 1<<44; disk = RoundUp(disk * 5 / 4) {
			if got := Disk(Claim(disk, overhead), overhead); got != disk {
				t.Errorf("overhead %v: a disk of %d came back as %d", overhead, disk, got)
			}
		}
	}
	if got := Disk(10240*MiB, 0.06); got != 9660*MiB {
		t.Errorf("a 10Gi claim holds %d MiB, want 9660", got/MiB)
	}
}

func TestText(t *testing.T) {
	for _, tc := range []struct {
		size            int64
		quantity, human string
	}{
		{17, "1Mi", "17 B"},
		{1536 * MiB, "1536Mi", "1.5 GiB"},
		{4096 * MiB, "4Gi", "4.0 GiB"},
		{2 << 40, "2Ti", "2.0 TiB"},
	} {
		if q, h := Quantity(tc.size), Human(tc.size); q != tc.quantity || h != tc.human {
			t.Errorf("%d reads %q and %q, want %q and %q", tc.size, q, h, tc.quantity, tc.human)
		}
	}
}
