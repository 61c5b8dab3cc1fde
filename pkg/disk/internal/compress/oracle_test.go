package compress_test

import (
	"bytes"
	"compress/flate"
	"io"
	"testing"

	libraryzstd "github.com/klauspost/compress/zstd"
	libraryxz "github.com/mikelolasagasti/xz"

	"github.com/decant-project/decant/pkg/disk/internal/compress/inflate"
	"github.com/decant-project/decant/pkg/disk/internal/compress/xz"
	"github.com/decant-project/decant/pkg/disk/internal/compress/zstd"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
)

// These targets hold each decoder against an independent one, on data without
// checksums: whatever both accept, they must read alike.

const oracleLimit = 256 << 10

func addSeeds(f *testing.F, trim func([]byte) []byte, commands ...string) {
	for _, command := range commands {
		for seed := range byte(4) {
			f.Add(trim(pack(f, disktest.Sample(seed, 200<<(2*seed)), command)))
		}
	}
}

func whole(file []byte) []byte { return file }

func readAlike(t *testing.T, ours, theirs io.Reader) {
	got, ourErr := io.ReadAll(io.LimitReader(ours, oracleLimit))
	want, theirErr := io.ReadAll(io.LimitReader(theirs, oracleLimit))
	if ourErr == nil && theirErr == nil {
		disktest.Same(t, "content", got, want)
	}
}

func FuzzInflateAgainstLibrary(f *testing.F) {
	addSeeds(f, func(file []byte) []byte { return file[10 : len(file)-8] }, "gzip", "pigz -0")
	out := make([]byte, oracleLimit, oracleLimit+inflate.Spare)
	f.Fuzz(func(t *testing.T, data []byte) {
		n, _, err := new(inflate.Decoder).Decode(out, data)
		want, theirErr := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), oracleLimit+1))
		if valid := theirErr == nil && len(want) <= oracleLimit; valid != (err == nil) {
			t.Fatalf("got %v, and the library %v", err, theirErr)
		} else if valid {
			disktest.Same(t, "content", out[:n], want)
		}
	})
}

func FuzzZstdAgainstLibrary(f *testing.F) {
	addSeeds(f, whole, "zstd --no-check --zstd=wlog=10", "zstd -9 --no-check --zstd=wlog=17")
	f.Fuzz(func(t *testing.T, data []byte) {
		theirs, err := libraryzstd.NewReader(bytes.NewReader(data), libraryzstd.WithDecoderConcurrency(1), libraryzstd.WithDecoderMaxWindow(mib))
		if err != nil {
			t.Fatal(err)
		}
		defer theirs.Close()
		readAlike(t, zstd.NewReader(bytes.NewReader(data)), theirs)
	})
}

func FuzzXZAgainstLibrary(f *testing.F) {
	addSeeds(f, whole, "xz --check=none --lzma2=preset=0,dict=4k", "xz --check=none -T2 --lzma2=preset=6,dict=4k")
	f.Fuzz(func(t *testing.T, data []byte) {
		if theirs, err := libraryxz.NewReader(bytes.NewReader(data), mib); err == nil {
			readAlike(t, xz.NewReader(bytes.NewReader(data)), theirs)
		}
	})
}
