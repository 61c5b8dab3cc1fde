// Package sizing converts between the size of a disk and the size of a
// Filesystem claim that can hold all of it.
package sizing

import (
	"fmt"
	"math"
	"sort"
)

// MiB is the unit that KubeVirt expects a disk's size to be a multiple of.
const MiB = 1 << 20

// DefaultOverhead is the share of a disk's size that a filesystem is taken to need on top.
const DefaultOverhead = 0.06

// RoundUp rounds size up to a whole MiB.
func RoundUp(size int64) int64 { return RoundDown(min(size, math.MaxInt64-MiB) + MiB - 1) }

// RoundDown rounds size down to a whole MiB.
func RoundDown(size int64) int64 { return size &^ (MiB - 1) }

// Claim returns the request of a Filesystem claim on which a disk of the given
// size can be filled to its last byte. An overhead of 0 is taken at its word.
func Claim(disk int64, overhead float64) int64 {
	disk = RoundUp(disk)
	if overhead <= 0 {
		return disk
	}
	// A journal and the first inode tables do not shrink with the filesystem,
	// so below about 3 GiB they take more than the usual share.
	fixed := RoundUp(min(disk/6+12*MiB, 192*MiB))
	share := int64(math.Ceil(float64(disk) * min(overhead, 1)))
	return disk + min(max(fixed, share), math.MaxInt64-disk)
}

// Disk is the inverse of Claim: the largest disk, of at least 1 MiB, that a
// Filesystem claim with the given request holds.
func Disk(request int64, overhead float64) int64 {
	fitting := sort.Search(int(request/MiB), func(i int) bool { return Claim(int64(i+1)*MiB, overhead) > request })
	return int64(max(fitting, 1)) * MiB
}

// Quantity writes size, rounded up to a whole MiB, as a manifest would: "512Mi", "4Gi".
func Quantity(size int64) string {
	count, units := RoundUp(size)/MiB, []string{"Mi", "Gi", "Ti", "Pi"}
	for len(units) > 1 && count > 0 && count%1024 == 0 {
		count, units = count/1024, units[1:]
	}
	return fmt.Sprint(count, units[0])
}

// Human writes a number of bytes for a person to read: "17 B", "1.5 GiB".
func Human(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for value >= 1024 {
		value, units = value/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %s", value, units[0])
}
