package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Clear removes everything in the folder root, read-only folders included, so
// that nothing of a failed attempt shows through. A lost+found stays, and is
// emptied if the worker could have written to it.
func Clear(root string) error {
	dir, lock, err := openLocked(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer lock.Close()
	if err := empty(dir, "."); err != nil {
		return fmt.Errorf("clearing the volume: %w", err)
	}
	return nil
}

func empty(root *os.Root, dir string) error {
	// Some filesystems skip entries of a folder that shrinks while it is listed.
	for again := true; again; {
		again = false
		err := eachEntry(root, dir, func(name string, kind fs.FileMode) error {
			if name == LostAndFound && kind.IsDir() {
				if err := empty(root, name); !errors.Is(err, fs.ErrPermission) {
					return err
				}
				return nil
			}
			again = true
			return remove(root, name, kind)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func remove(root *os.Root, name string, kind fs.FileMode) error {
	if kind.IsDir() {
		_ = root.Chmod(name, 0o700) // if that was needed and failed, the next step says so
		if err := empty(root, name); err != nil {
			return err
		}
	}
	return describe(name, root.Remove(name))
}
