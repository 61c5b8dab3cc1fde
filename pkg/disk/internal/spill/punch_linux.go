package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

func punch(file *os.File, off, length int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, off, length)
}
