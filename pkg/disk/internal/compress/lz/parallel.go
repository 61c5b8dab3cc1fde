package lz

import (
	"io"
	"runtime"
)

const (
	// arenaSize is the memory for the input and output of all blocks under way.
	arenaSize = 32 << 20
	// MaxParallel is the most that a block may unpack to if it is to be decoded beside others.
	MaxParallel = 12 << 20
	// minParallel is the least for which that pays.
	minParallel = 256 << 10
)

// Block is a part of a file that is decoded without the others.
type Block struct {
	// Packed is the length of its input and Size a bound for its output. Either is 0 if it is not known beforehand.
	Packed, Size int64
	// Decode starts on the block. Given no window, it uses the decoder's own.
	// Given one, it runs on another goroutine and may share nothing.
	Decode func(in *Input, w *Window) Chunks
}

// Blocks decodes the blocks that next finds in in, up to io.EOF, and yields their output
// in order. Those that state a modest size are decoded side by side. A block that
// is abandoned holds nothing but memory, and its goroutine ends by itself.
func Blocks(in *Input, next func() (Block, error)) Chunks {
	b := &blocks{in: in, next: next, cores: runtime.GOMAXPROCS(0)}
	return b.chunk
}

type blocks struct {
	in    *Input
	next  func() (Block, error)
	cores int

	waiting   *Block // found, and not started yet
	ended     bool
	streaming Chunks
	arena     []byte
	jobs      []*job // oldest first
}

type job struct {
	start, end int // in the arena
	out        *Window
	done       chan error
}

func (b *blocks) chunk() ([]byte, error) {
	for {
		if b.streaming != nil {
			if chunk, err := b.streaming(); err != io.EOF {
				return chunk, err
			}
			b.streaming = nil
		}
		switch started, err := b.startNext(); {
		case err != nil:
			return nil, err
		case started:
			continue
		case len(b.jobs) == 0:
			return nil, io.EOF
		}
		oldest := b.jobs[0]
		b.jobs = b.jobs[1:]
		if err := <-oldest.done; err != nil {
			return nil, err
		}
		return oldest.out.Buf[:oldest.out.Pos], nil
	}
}

// startNext reports false at the file's end, and if the next block has to wait for earlier ones.
func (b *blocks) startNext() (bool, error) {
	if b.waiting == nil && !b.ended {
		block, err := b.next()
		if b.ended = err == io.EOF; err == nil {
			b.waiting = &block
		} else if !b.ended {
			return false, err
		}
	}
	block := b.waiting
	if block == nil {
		return false, nil
	}
	if !b.suits(block) {
		if len(b.jobs) == 0 {
			b.streaming, b.waiting = block.Decode(b.in, nil), nil
		}
		return len(b.jobs) == 0, nil
	}
	size := int(block.Packed+block.Size) + Slop
	start, ok := b.findRoom(size)
	if !ok || len(b.jobs) > 2*b.cores {
		return false, nil
	}
	b.waiting = nil
	return true, b.run(block, &job{start: start, end: start + size, done: make(chan error, 1)})
}

// suits never picks a file's first block, whose first bytes may be all that is wanted.
func (b *blocks) suits(block *Block) bool {
	const headers = 4 << 10
	return b.cores > 1 && memoryAllowance() >= 2*arenaSize && b.in.Offset() > headers &&
		block.Size >= minParallel && block.Size <= MaxParallel && block.Packed > 0 && block.Packed <= MaxParallel+MaxParallel/8
}

// findRoom treats the arena as a ring, since jobs end in the order in which they start.
func (b *blocks) findRoom(size int) (start int, ok bool) {
	if len(b.jobs) == 0 {
		return 0, true
	}
	first, last := b.jobs[0].start, b.jobs[len(b.jobs)-1].end
	switch {
	case last <= first:
		return last, last+size <= first
	case last+size <= arenaSize:
		return last, true
	}
	return 0, size <= first
}

func (b *blocks) run(block *Block, j *job) error {
	if b.arena == nil {
		b.arena = make([]byte, arenaSize)
	}
	room := b.arena[j.start:j.end:j.end]
	packed := room[:0:block.Packed]
	if err := b.in.CopyTo(func(p []byte) { packed = append(packed, p...) }, block.Packed); err != nil {
		return err
	}
	j.out = Over(room[block.Packed:])
	b.jobs = append(b.jobs, j)
	go func() {
		var err error
		for next := block.Decode(InputOf(packed), j.out); err == nil; {
			_, err = next()
		}
		if err == io.EOF {
			err = nil
		}
		j.done <- err
	}()
	return nil
}
