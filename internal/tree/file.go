package tree

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/sizing"
)

// Pages that wait to be written count against the pod's memory limit.
const (
	// window is how much of one file is gathered before its write-back starts.
	window = 8 << 20
	// maxUnsynced is how much may be left over from finished files before all is flushed.
	maxUnsynced = 64 << 20
	pageSize    = 4 << 10
)

// File is a regular file that is being written, from front to back.
type File struct {
	w    *Writer
	file *os.File
	node Node

	gathered, flying int64 // bytes not yet handed to the storage, and on their way there
	started          int64 // the offset up to which write-back was started
}

// File makes a file of the given size, all hole, that will get stored bytes of data.
func (w *Writer) File(node Node, size, stored int64) (*File, error) {
	if w.options.Preallocate {
		stored = size
	}
	if w.used += stored; w.used > w.room {
		return nil, &fault.Error{Kind: fault.TooLarge, Need: w.used, Err: fmt.Errorf(
			"the files up to %q hold %s, and the volume has room for %s", node.Name, sizing.Human(w.used), sizing.Human(w.room))}
	}
	f := &File{w: w, node: node}
	err := w.create(node.Name, func(dir *folder, base string) (err error) {
		f.file, err = dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := f.allocate(size); err != nil {
		f.Close()
		return nil, describe(node.Name, err)
	}
	return f, nil
}

func (f *File) allocate(size int64) error {
	if !f.w.options.Preallocate || size == 0 {
		return f.file.Truncate(size)
	}
	if err := unix.Fallocate(int(f.file.Fd()), 0, 0, size); err == nil || unlessUnsupported(err) != nil {
		return err
	}
	zeros := make([]byte, min(size, 1<<20))
	for at := int64(0); at < size; at += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at); err != nil {
			return err
		}
	}
	f.started = 0
	return f.file.Sync()
}

// WriteAt writes p at off, and waits while the storage is two windows behind.
func (f *File) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.file.WriteAt(p, off)
	if f.gathered += max(int64(n), pageSize); err == nil && f.gathered >= window {
		err = f.writeBack(off + int64(n))
	}
	return n, describe(f.node.Name, err)
}

// writeBack starts on what lies before end, then waits for the window before that and drops it from the cache.
func (f *File) writeBack(end int64) error {
	fd, previous := int(f.file.Fd()), f.started
	f.gathered, f.flying, f.started = 0, f.gathered, end
	err := unix.SyncFileRange(fd, previous, 0, unix.SYNC_FILE_RANGE_WRITE)
	if err == nil && previous > 0 {
		err = unix.SyncFileRange(fd, 0, previous, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		_ = unix.Fadvise(fd, 0, previous, unix.FADV_DONTNEED) // only advice
	}
	if err != nil && unlessUnsupported(err) == nil {
		return f.file.Sync()
	}
	return err
}

// Finish closes the file and gives it its mode and time. It comes before the next entry.
func (f *File) Finish() error {
	if err := f.file.Close(); err != nil {
		return describe(f.node.Name, err)
	}
	err := f.w.inFolder(f.node.Name, func(dir *folder, base string) error { return setAttributes(dir.Root, base, f.node) })
	if err != nil {
		return err
	}
	if f.w.unsynced += f.gathered + f.flying; f.w.unsynced >= maxUnsynced {
		return f.w.sync()
	}
	return nil
}

// Close gives up a file that was not finished.
func (f *File) Close() { _ = f.file.Close() }
