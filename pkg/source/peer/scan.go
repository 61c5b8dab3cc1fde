package peer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// blockSize is the unit of holes, and a multiple of every sector size, as direct I/O asks.
	blockSize = 4 << 10
	// readsAhead keeps the storage busy while earlier chunks are sent.
	readsAhead = 8
	hugePage   = 2 << 20
)

var zeroBlock [blockSize]byte

type span struct{ off, end int64 }

// dataSpans yields the parts of a file that may hold data, from whole blocks.
// Where holes cannot be asked for, as on a device, that is all of it.
func dataSpans(file *os.File, size int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		for off := int64(0); off < size; {
			start, err := file.Seek(off, unix.SEEK_DATA)
			if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
				return
			}
			end := size
			if err != nil || start < off {
				start = off
			} else if hole, err := file.Seek(start, unix.SEEK_HOLE); err == nil && hole > start {
				end = min(roundUp(hole), size)
			}
			if !yield(span{start &^ (blockSize - 1), end}) {
				return
			}
			off = end
		}
	}
}

func storedBytes(file *os.File, size int64) (total int64) {
	for s := range dataSpans(file, size) {
		total += s.end - s.off
	}
	return total
}

func roundUp(n int64) int64 { return (n + blockSize - 1) &^ (blockSize - 1) }

// scanner reads files several chunks at a time, and sends what is not zero in order.
type scanner struct {
	out    *encoder
	memory []byte
	chunks [readsAhead]chunk
}

// chunk is one read.
type chunk struct {
	buf     []byte
	reading sync.WaitGroup
	busy    bool

	at   span
	runs []span // of buf, those that are not zero
	err  error
}

func newScanner(out *encoder) (*scanner, error) {
	// Mapped memory is aligned for direct I/O, and cheaper to pin in huge pages.
	memory, err := unix.Mmap(-1, 0, readsAhead*maxPayload+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("allocating buffers: %w", err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only advice
	s := &scanner{out: out, memory: memory}
	for i := range s.chunks {
		s.chunks[i].buf = memory[i*maxPayload:][:maxPayload]
	}
	return s, nil
}

func (s *scanner) close() {
	s.settle()
	_ = unix.Munmap(s.memory) // fails only for memory that is not mapped
}

// settle waits for the reads that an error left under way.
func (s *scanner) settle() {
	for i := range s.chunks {
		s.chunks[i].reading.Wait()
		s.chunks[i].busy = false
	}
}

// send emits the data frames of a file's first size bytes.
func (s *scanner) send(file *os.File, size int64) error {
	defer s.settle()
	in := newUncached(file, size)
	next := 0
	for data := range dataSpans(file, size) {
		for off := data.off; off < data.end; off += maxPayload {
			c := &s.chunks[next%readsAhead]
			next++
			if err := s.emit(c); err != nil {
				return err
			}
			c.at, c.busy = span{off, min(off+maxPayload, data.end)}, true
			c.reading.Go(func() { c.fill(in) })
		}
	}
	for i := range readsAhead {
		if err := s.emit(&s.chunks[(next+i)%readsAhead]); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) emit(c *chunk) error {
	if !c.busy {
		return nil
	}
	c.reading.Wait()
	c.busy = false
	if c.err != nil {
		return fmt.Errorf("at byte %d: %w", c.at.off, c.err)
	}
	s.out.done += c.at.end - c.at.off
	for _, run := range c.runs {
		if err := s.out.write(dataFrame, c.at.off+run.off, c.buf[run.off:run.end]); err != nil {
			return err
		}
	}
	return s.out.beat()
}

func (c *chunk) fill(in uncached) {
	length := c.at.end - c.at.off
	c.runs = c.runs[:0]
	if c.err = in.read(c.buf, c.at); c.err != nil {
		return
	}
	for off := int64(0); off < length; off += blockSize {
		end := min(off+blockSize, length)
		if bytes.Equal(c.buf[off:end], zeroBlock[:end-off]) {
			continue
		}
		if last := len(c.runs) - 1; last >= 0 && c.runs[last].end == off {
			c.runs[last].end = end
		} else {
			c.runs = append(c.runs, span{off, end})
		}
	}
}

// uncached reads a file without leaving it in the page cache: directly where
// that works and pays, else by dropping what it has read.
type uncached struct {
	fd     int
	direct bool
}

func newUncached(file *os.File, size int64) uncached {
	in := uncached{fd: int(file.Fd())}
	if size <= maxPayload {
		return in
	}
	_, err := unix.FcntlInt(uintptr(in.fd), unix.F_SETFL, unix.O_DIRECT)
	in.direct = err == nil
	return in
}

func (in uncached) read(buf []byte, at span) error {
	length := at.end - at.off
	for got := int64(0); got < length; {
		n, err := unix.Pread(in.fd, buf[got:roundUp(length)], at.off+got)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EINVAL) && in.direct: // the storage wants another alignment
			in.direct = false
			if _, err := unix.FcntlInt(uintptr(in.fd), unix.F_SETFL, 0); err != nil {
				return err
			}
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			got += int64(n)
		}
	}
	if !in.direct {
		_ = unix.Fadvise(in.fd, at.off, length, unix.FADV_DONTNEED) // only advice
	}
	return nil
}
