// Package file reads a local file, device or pipe.
package file

import (
	"context"
	"io"
	"io/fs"
	"os"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/source"
	"github.com/decant-project/decant/pkg/source/internal/verify"
)

// StandardInput is the path that means the process's standard input.
const StandardInput = "-"

type local struct {
	path     string
	checksum *verify.Sum
}

// New returns the source for a path. The checksum is "algorithm:hex", or empty.
func New(path, checksum string) (source.Source, error) {
	if checksum == "" {
		return local{path: path}, nil
	}
	sum, err := verify.ParseSum(checksum)
	if err != nil {
		return nil, err
	}
	return local{path, &sum}, nil
}

func (l local) Open(context.Context) (*source.Stream, error) {
	file := os.Stdin
	if l.path != StandardInput {
		var err error
		if file, err = os.Open(l.path); err != nil {
			return nil, &fault.Error{Kind: fault.Access, Err: err}
		}
	}
	stream, err := describe(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	if l.checksum != nil {
		l.checksum.Checksum(stream)
	}
	return stream, nil
}

func describe(file *os.File) (*source.Stream, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fault.Errorf(fault.Access, "%s is a directory", file.Name())
	}
	stream := &source.Stream{ReadCloser: file, Size: -1}
	if kind := info.Mode().Type(); kind != 0 && kind != fs.ModeDevice {
		return stream, nil
	}
	// Standard input may be a file that somebody has begun to read, and a block
	// device tells its size only to a seek.
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	stream.Size = max(end-start, 0)
	stream.Ranges = io.NewSectionReader(file, start, stream.Size)
	_, err = file.Seek(start, io.SeekStart)
	return stream, err
}
