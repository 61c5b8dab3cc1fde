package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/source"
	"github.com/decant-project/decant/pkg/source/file"
)

// ownImage is a containerDisk seen from inside.
type ownImage struct {
	folder      string
	environment []string
}

// Node returns the source for a worker that runs inside the containerDisk.
func Node() source.Source { return ownImage{diskFolder, os.Environ()} }

func (o ownImage) Open(ctx context.Context) (*source.Stream, error) {
	path, err := o.find()
	if err != nil {
		return nil, err
	}
	disk, err := file.New(path, "")
	if err != nil {
		return nil, err
	}
	stream, err := disk.Open(ctx)
	if err != nil {
		return nil, unreadable(err)
	}
	stream.Labels = labelsOf(o.environment)
	return stream, nil
}

func (o ownImage) find() (string, error) {
	entries, err := os.ReadDir(o.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errNoDisk
	} else if err != nil {
		return "", unreadable(err)
	}
	var names []string
	var first fs.FileInfo
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(o.folder, entry.Name()))
		if errors.Is(err, fs.ErrPermission) {
			return "", unreadable(err)
		}
		// A link to the disk is not a second disk.
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || os.SameFile(info, first) {
			continue
		}
		if names = append(names, entry.Name()); first == nil {
			first = info
		}
	}
	if len(names) == 0 {
		return "", errNoDisk
	}
	if len(names) > 1 {
		return "", severalDisks(names...)
	}
	return filepath.Join(o.folder, names[0]), nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Errorf(fault.Unsupported, "user %d may not read the containerDisk's disk; "+
			"build the image with --chown=107:107, or use pullMethod pod: %w", os.Getuid(), err)
	}
	return err
}
