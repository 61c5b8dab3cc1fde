//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

var packedFiles = []string{
	"plain.qcow2", "zlib.qcow2", "zstd.qcow2", "stream.vmdk", "disk.vhdx",
	"disk.raw.gz", "disk.raw.zst", "disk.raw.xz", "plain.qcow2.gz", "plain.qcow2.xz",
}

// unpackers write the file $1 holds to $2, sparse. pigz cannot do that itself.
var unpackers = map[string]string{
	".gz":  `set -o pipefail; pigz -dc "$1" | cp --sparse=always /dev/stdin "$2"`,
	".zst": `exec zstd -qd --sparse "$1" -o "$2"`,
	".xz":  `exec xz -dc -T1 "$1" >"$2"`,
}

// cTools is how a person would turn image into a sparse, synced raw file without Decant.
func (b *bench) cTools(image string) recipe {
	convert := func(from string) []string { return []string{"qemu-img", "convert", "-O", "raw", from, b.output()} }
	sync := []string{"sync", b.output()}
	script, wrapped := unpackers[filepath.Ext(image)]
	unpack := func(to string) []string { return []string{"bash", "-c", script, "unpack", image, to} }
	switch {
	case !wrapped:
		return recipe{convert(image), sync}
	case strings.Contains(filepath.Base(image), ".raw."):
		return recipe{unpack(b.output()), sync}
	}
	return recipe{unpack(b.unpacked()), convert(b.unpacked()), sync}
}

func (b *bench) compare(ctx context.Context) error {
	files := slices.DeleteFunc(slices.Clone(packedFiles), func(name string) bool { return !b.only.MatchString(name) })
	if len(files) == 0 {
		return nil
	}
	fmt.Println("| File | CPU s | C tools | Ratio | Wall s | C tools | Ratio | Peak MiB | C tools |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	cpuProduct, wallProduct := 1.0, 1.0
	for _, name := range files {
		image := filepath.Join(b.corpus, name)
		costs, err := b.measure(ctx, image, filepath.Join(b.corpus, "disk.raw"), b.convert(image), b.cTools(image))
		if err != nil {
			return err
		}
		ours, theirs := costs[0], costs[1]
		cpu, wall := ours.cpu/theirs.cpu, ours.wall/theirs.wall
		cpuProduct, wallProduct = cpuProduct*cpu, wallProduct*wall
		fmt.Printf("| `%s` | %.2f | %.2f | **%.2f** | %.2f | %.2f | %.2f | %.0f | %.0f |\n",
			name, ours.cpu, theirs.cpu, cpu, ours.wall, theirs.wall, wall, ours.peak, theirs.peak)
	}
	root := 1 / float64(len(files))
	fmt.Printf("| Geometric mean | | | **%.2f** | | | %.2f | | |\n\n", math.Pow(cpuProduct, root), math.Pow(wallProduct, root))
	return nil
}

// scale shows that time follows the data, and that memory follows nothing.
func (b *bench) scale(ctx context.Context) error {
	raw, image := filepath.Join(b.corpus, "disk.raw"), filepath.Join(b.scratch, "image.qcow2")
	copies := func(n int) recipe {
		return recipe{slices.Concat([]string{"qemu-img", "convert", "-f", "raw", "-O", "qcow2"}, slices.Repeat([]string{raw}, n), []string{image})}
	}
	cases := []struct {
		name string
		make recipe
	}{
		{"The corpus's disk", copies(1)},
		{"Ten times the data", copies(10)},
		{"Nearly empty, 2 TiB", recipe{
			{"qemu-img", "create", "-f", "qcow2", image, "2T"},
			{"qemu-io", "-c", "write -P 1 0 1M", "-c", "write -P 2 1T 1M", "-c", "write -P 3 2047G 1M", image},
		}},
	}
	heading := "| qcow2 | CPU s | Wall s | Peak MiB |\n|---|--:|--:|--:|\n"
	for _, c := range cases {
		if !b.only.MatchString(c.name) {
			continue
		}
		if _, err := c.make.run(ctx); err != nil {
			return err
		}
		costs, err := b.measure(ctx, image, image, b.convert(image))
		if err = errors.Join(err, remove(image)); err != nil {
			return err
		}
		fmt.Printf("%s| %s | %.2f | %.2f | %.0f |\n", heading, c.name, costs[0].cpu, costs[0].wall, costs[0].peak)
		heading = ""
	}
	return nil
}
