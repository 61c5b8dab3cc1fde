package zipstream

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

// maxDescriptor is a signature, a checksum, two wide sizes, and the "PK" of the next record.
const maxDescriptor = signatureLen + 4 + 16 + 2

// Member is one file in an archive. Reading it to io.EOF verifies its size and checksum.
type Member struct {
	Name string
	// Size is -1 if it is only given after the data.
	Size int64
	// Offset is where the member lies in the archive as it is, or -1 if it does not.
	Offset int64

	archive *Reader
	data    io.Reader
	start   int64
	packed  int64
	wantSum uint32

	count int64
	sum   uint32
	end   error
}

func (m *Member) Read(p []byte) (int, error) {
	if m.end != nil {
		return 0, m.end
	}
	n, err := m.data.Read(p)
	m.count += int64(n)
	m.sum = crc32.Update(m.sum, crc32.IEEETable, p[:n])
	switch _, undecodable := errors.AsType[flate.CorruptInputError](err); {
	case m.Size >= 0 && m.count > m.Size:
		n, err = 0, corrupt("%q is longer than its header says", m.Name)
	case undecodable:
		err = corrupt("%q cannot be inflated", m.Name)
	case err == io.EOF:
		err = m.verify()
	default:
		err = explain(err)
	}
	m.end = err
	return n, err
}

// verify returns io.EOF if the member was whole.
func (m *Member) verify() error {
	in, packed := m.archive.in, m.archive.offset()-m.start
	after, err := in.Peek(maxDescriptor) // even the shortest directory is longer
	if err != nil {
		return explain(err)
	}
	if m.Size < 0 {
		length := descriptorLength(after, packed, m.count)
		if length == 0 {
			return corrupt("%q does not have the size that follows it", m.Name)
		}
		m.wantSum = order.Uint32(bytes.TrimPrefix(after, []byte(descriptor)))
		if _, err := in.Discard(length); err != nil {
			return err
		}
	} else if m.count != m.Size || packed != m.packed {
		return corrupt("%q does not have the size that its header says", m.Name)
	}
	if m.sum != m.wantSum {
		return corrupt("%q has a bad checksum", m.Name)
	}
	return io.EOF
}

// descriptorLength is the length of the data descriptor that after begins
// with, or 0 if there is none with these sizes. Writers disagree on when it has
// a signature and when its sizes are wide, and some let narrow ones wrap.
func descriptorLength(after []byte, packed, size int64) int {
	sizes := bytes.TrimPrefix(after, []byte(descriptor))[4:]
	before := len(after) - len(sizes)
	switch {
	case order.Uint64(sizes) == uint64(packed) && order.Uint64(sizes[8:]) == uint64(size) && string(sizes[16:18]) == "PK":
		return before + 16
	case order.Uint32(sizes) == uint32(packed) && order.Uint32(sizes[4:]) == uint32(size) && string(sizes[8:10]) == "PK":
		return before + 8
	}
	return 0
}

// untilDescriptor reads a stored member of unknown size. It ends at the first
// descriptor that gives the number of bytes before it.
type untilDescriptor struct{ member *Member }

func (u untilDescriptor) Read(p []byte) (int, error) {
	in, count := u.member.archive.in, u.member.count
	window, err := in.Peek(max(min(in.Buffered(), len(p)+signatureLen), maxDescriptor))
	if err != nil {
		return 0, explain(err)
	}
	if bytes.HasPrefix(window, []byte(descriptor)) && descriptorLength(window, count, count) > 0 {
		return 0, io.EOF
	}
	safe := len(window) - signatureLen + 1
	if next := bytes.Index(window[1:], []byte(descriptor)); next >= 0 {
		safe = next + 1
	}
	return in.Read(p[:min(safe, len(p))])
}
