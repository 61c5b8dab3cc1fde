package disk_test

import (
	"bytes"
	"crypto"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/decant-project/decant/internal/testing/long"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
	"github.com/decant-project/decant/pkg/volume"
)

// recipe is a kind of image that qemu-img makes. Each list of options gives one at random.
type recipe struct {
	name, driver string
	options      [][]string
	// dense images take their whole size, and writeOnce ones refuse a second write to a cluster.
	dense, writeOnce bool
}

var recipes = []recipe{
	{name: "raw", driver: "raw", dense: true},
	{name: "qcow2", driver: "qcow2", options: [][]string{
		{"cluster_size=512", "cluster_size=4k", "cluster_size=64k", "cluster_size=2M"},
		{"compat=0.10", "compression_type=zlib", "compression_type=zstd", "lazy_refcounts=on", "refcount_bits=64"},
	}},
	{name: "qcow2", driver: "qcow2", options: [][]string{{"extended_l2=on"}, {"cluster_size=16k", "cluster_size=128k"}}},
	{name: "vmdk", driver: "vmdk", options: [][]string{{"zeroed_grain=on", "zeroed_grain=off"}, {"compat6=on", "adapter_type=lsilogic"}}},
	{name: "vmdk", driver: "vmdk", options: [][]string{{"subformat=streamOptimized"}}, writeOnce: true},
	{name: "vhd", driver: "vpc", options: [][]string{{"force_size=on", "force_size=off"}}},
	{name: "vhd", driver: "vpc", options: [][]string{{"subformat=fixed"}, {"force_size=on", "force_size=off"}}, dense: true},
	{name: "vhdx", driver: "vhdx", options: [][]string{{"block_size=1M", "block_size=2M"}, {"log_size=1M", "log_size=3M"}, {"block_state_zero=on", "block_state_zero=off"}}},
	{name: "vhdx", driver: "vhdx", options: [][]string{{"subformat=fixed"}, {"block_size=1M", "block_size=8M"}}, dense: true},
	{name: "vdi", driver: "vdi"},
	{name: "vdi", driver: "vdi", options: [][]string{{"static=on"}}, dense: true},
}

func TestRandomImages(t *testing.T) {
	t.Parallel()
	checkRandomImages(t, 0, 2*len(recipes))
}

func TestManyRandomImages(t *testing.T) {
	long.Only(t)
	t.Parallel()
	checkRandomImages(t, 1000, 50*len(recipes))
}

// checkRandomImages names each subtest by its seed, so that -run repeats it.
func checkRandomImages(t *testing.T, firstSeed, count int) {
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		kind := recipes[seed%len(recipes)]
		t.Run(fmt.Sprintf("%s-%d", kind.name, seed), func(t *testing.T) {
			t.Parallel()
			random, dir := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
			image, want, got := filepath.Join(dir, "image"), filepath.Join(dir, "want"), filepath.Join(dir, "got")
			kind.build(t, random, image)
			tool.Run(t, "qemu-img", "convert", "-f", kind.driver, "-O", "raw", image, want)
			wanted, err := os.Stat(want)
			if err != nil {
				t.Fatal(err)
			}
			file, wrappers := wrapAtRandom(t, random, disktest.Read(t, image))
			stream := disk.Input{Reader: choppy{bytes.NewReader(file), random}, Size: oneOf(random, -1, int64(len(file)))}
			for _, in := range []disk.Input{disktest.Seekable(file), stream} {
				if info := convertToFile(t, in, got); info != (disk.Info{Format: kind.name + wrappers, VirtualSize: wanted.Size()}) {
					t.Errorf("got %+v, want %s of %d bytes", info, kind.name+wrappers, wanted.Size())
				}
				tool.Run(t, "qemu-img", "compare", "-f", "raw", "-F", "raw", want, got)
			}
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (r recipe) build(t *testing.T, random *rand.Rand, path string) {
	size := 1<<20 + 512*random.Int64N(16<<10)
	if !r.dense {
		size += oneOf[int64](random, 0, 100<<20, 9<<30)
	}
	create := []string{"create", "-f", r.driver}
	for _, choices := range r.options {
		create = append(create, "-o", oneOf(random, choices...))
	}
	t.Log(create, size)
	tool.Run(t, "qemu-img", append(create, path, fmt.Sprint(size))...)

	content, written := disktest.Write(t, disktest.Sample(byte(random.Uint32()), 300<<10)), map[int64]bool{}
	for range 1 + random.IntN(3) {
		session := []string{"-f", r.driver, "-t", "unsafe", "-d", "unmap"}
		for range 1 + random.IntN(8) {
			off := 512 * oneOf(random, random.Int64N(size/512), random.Int64N(2048), size/512-1-random.Int64N(256))
			length := min(512*(1+random.Int64N(1<<random.IntN(12))), size-off)
			verb := oneOf(random, "write -s "+content, "write -s "+content, "write -P 171", "write -z", "write -z -u", "discard")
			if r.writeOnce {
				const grain = 64 << 10
				off &^= grain - 1
				if verb, length = "write -s "+content, min(grain, size-off); written[off] {
					continue
				}
				written[off] = true
			}
			session = append(session, "-c", fmt.Sprint(verb, " -q ", off, " ", length))
		}
		tool.Run(t, "qemu-io", append(session, "-c", "flush", path)...)
		if r.driver == "qcow2" {
			reshapeQcow2(t, random, path, slices.Contains(create, "compat=0.10"))
		}
	}
}

// reshapeQcow2 does what moves tables and shares or compresses clusters.
func reshapeQcow2(t *testing.T, random *rand.Rand, path string, old bool) {
	switch step := random.IntN(4); {
	case step == 0 && !old:
		tool.Run(t, "qemu-img", "resize", path, oneOf(random, "+3M", "+5G"))
	case step == 1:
		tool.Run(t, "qemu-img", "snapshot", "-c", fmt.Sprint("s", random.Uint32()), path)
	case step == 2 && !old:
		tool.Run(t, "qemu-img", "convert", "-c", "-O", "qcow2", "-o", oneOf(random, "compression_type=zlib", "compression_type=zstd,cluster_size=16k"), path, path+".new")
		if err := os.Rename(path+".new", path); err != nil {
			t.Fatal(err)
		}
	}
}

func wrapAtRandom(t *testing.T, random *rand.Rand, image []byte) (file []byte, wrappers string) {
	member := disktest.Member{Name: "disk.img", Data: image}
	switch wrapper := oneOf(random, "", "", "", "gzip", "zstd", "xz", "bzip2", "tar", "ova", "zip"); wrapper {
	case "":
		return image, ""
	case "tar":
		return disktest.Tar(t, member), "+tar"
	case "ova":
		return disktest.Tar(t, disktest.OVF(member.Name), member, disktest.Manifest(crypto.SHA256, member)), "+ova"
	case "zip":
		return disktest.Zip(t, oneOf[uint16](random, 0, 8), member), "+zip"
	default:
		return disktest.Filter(t, image, wrapper, "-c", "-1"), "+" + wrapper
	}
}

// choppy returns reads of uneven lengths, as a network does.
type choppy struct {
	io.Reader
	random *rand.Rand
}

func (c choppy) Read(p []byte) (int, error) {
	return c.Reader.Read(p[:min(len(p), 1+c.random.IntN(1<<c.random.IntN(19)))])
}

func convertToFile(t *testing.T, in disk.Input, path string) disk.Info {
	target, err := volume.Open(volume.Options{Path: path, Overcommit: true})
	if err != nil {
		t.Fatal(err)
	}
	defer target.Close()
	info, err := disk.Convert(t.Context(), in, target, disk.Options{SpillDir: t.TempDir(), SpillLimit: 1 << 30})
	if err == nil {
		err = target.Commit(info.VirtualSize)
	}
	if err != nil {
		t.Fatalf("with ranges %t: %v", in.Ranges != nil, err)
	}
	return info
}
