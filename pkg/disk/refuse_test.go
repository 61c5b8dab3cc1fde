package disk_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/sizing"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/pkg/disk/internal/disktest"
)

func TestWhatIsNoDisk(t *testing.T) {
	page := "<!DOCTYPE html>\n<html><body>" + strings.Repeat("Please sign in. ", 9000) + "</body></html>"
	for content, text := range map[string]string{
		"":                             "empty",
		"Not Found":                    "less than one sector",
		page:                           "web page",
		"\ufeff\r\n <HTML></HTML>":     "web page",
		`<?xml version="1.0"?><Error>`: "web page",
		`{"error": "denied"}`:          "JSON",
	} {
		disktest.Refused(t, []byte(content), sizing.MiB, fault.Corrupt, text)
		disktest.Refused(t, disktest.Filter(t, []byte(content), "gzip"), sizing.MiB, fault.Corrupt, text)
	}
}

func TestUnbuiltFormatsAreNamed(t *testing.T) {
	for format, name := range map[string]string{"qed": "QED", "qcow": "qcow (version 1)", "parallels": "Parallels"} {
		path := filepath.Join(t.TempDir(), "image")
		tool.Run(t, "qemu-img", "create", "-f", format, path, "1M")
		disktest.Refused(t, disktest.Read(t, path), sizing.MiB, fault.Unsupported, name)
	}
	raw := disktest.Sample(1, 64<<10)
	disktest.Refused(t, disktest.Filter(t, raw, "xz", "--format=lzma", "-0"), sizing.MiB, fault.Unsupported, "lzma")
	for magic, name := range map[string]string{"\x04\x22\x4d\x18": "lz4", "7z\xbc\xaf\x27\x1c": "7z", "Rar!\x1a\x07\x01": "RAR"} {
		disktest.Refused(t, append([]byte(magic), raw...), sizing.MiB, fault.Unsupported, name)
	}
}

func TestOrdinaryDisksAreRaw(t *testing.T) {
	image := disktest.Read(t, disktest.Qcow2(t, make([]byte, sizing.MiB)))
	for _, start := range [][]byte{
		nil, []byte("<html>"), []byte("BZh9"), []byte("\x1f\x8b"), []byte("]\x00\x00\x80"), []byte("QFI"), []byte("LUKS\xba\xbe"),
		slices.Repeat([]byte("text "), 50000),
		append(make([]byte, 512), image...),
	} {
		raw := make([]byte, sizing.MiB)
		copy(raw, start)
		disktest.Converts(t, raw, raw, "raw")
	}
}

func TestISO(t *testing.T) {
	iso := tool.Run(t, "genisoimage", "-quiet", disktest.Write(t, disktest.Sample(2, 2*sizing.MiB)))
	disktest.Converts(t, iso, iso, "raw")
	disktest.Refused(t, iso[:sizing.MiB], len(iso), fault.Corrupt, "ISO image is truncated")
}
