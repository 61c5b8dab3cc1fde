package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const checksumFile = "SHA256SUMS"

// epoch dates every entry, so that the same source gives the same bytes. It is the earliest date that zip has.
var epoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// entry is a file of an archive, or a folder if its name ends in a slash.
type entry struct {
	name string
	mode int64
	data []byte
}

func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		if err := archive.WriteHeader(&tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.data)), ModTime: epoch}); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeTarGzip(w io.Writer, entries []entry) error {
	compressed := gzip.NewWriter(w)
	return errors.Join(writeTar(compressed, entries), compressed.Close())
}

func writeZip(w io.Writer, entries []entry) error {
	archive := zip.NewWriter(w)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate, Modified: epoch}
		header.SetMode(fs.FileMode(e.mode))
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// write makes one file of the release. It appears whole or not at all.
func (r *release) write(name string, fill func(io.Writer) error) error {
	path := filepath.Join(r.out, name)
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("writing %s: %w", path, err), os.Remove(file.Name()))
	}
	r.written = append(r.written, name)
	return os.Rename(file.Name(), path)
}

func (r *release) writeBytes(name string, data []byte) error {
	return r.write(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// writeChecksums covers what this run wrote, in the form that "sha256sum -c" reads.
func (r *release) writeChecksums() error {
	var sums strings.Builder
	for _, name := range slices.Sorted(slices.Values(r.written)) {
		data, err := os.ReadFile(filepath.Join(r.out, name))
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return r.writeBytes(checksumFile, []byte(sums.String()))
}
