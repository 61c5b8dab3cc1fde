package zstd

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/klauspost/compress/huff0"

	"github.com/decant-project/decant/pkg/disk/internal/compress/lz"
)

// blockDecoder is what the compressed blocks of a frame hand on to each other, and their buffers.
type blockDecoder struct {
	huffman    *huff0.Scratch
	hasHuffman bool
	tables     [3]table // in the order of the alphabets
	offsets    [3]int   // the latest three

	literals  [maxBlockSize + lz.Slop]byte
	bits      bitBuffer
	sequences [256]sequence
}

// sequence is some literals and then a match.
type sequence struct{ literals, match, offset uint32 }

func (d *blockDecoder) reset() {
	d.hasHuffman, d.offsets = false, [3]int{1, 4, 8}
	for i := range d.tables {
		d.tables[i].ready = false
	}
}

// decode unpacks a compressed block to w.Pos, where there is room for the largest.
func (d *blockDecoder) decode(w *lz.Window, src []byte) error {
	literals, src, err := d.readLiterals(src)
	if err != nil {
		return err
	}
	count, src, err := d.readSequenceHeader(src)
	if err != nil {
		return err
	}
	end, used := w.Pos+maxBlockSize, 0
	if count > 0 {
		cursor, err := d.startSequences(src)
		for ; count > 0 && err == nil; count -= len(d.sequences) {
			batch := d.sequences[:min(count, len(d.sequences))]
			d.readSequences(&cursor, batch)
			used, err = d.execute(w, batch, used, literals, end)
		}
		if err != nil {
			return err
		}
		if cursor.lastPos != 0 {
			return errBlock
		}
	}
	if w.Pos+literals-used > end {
		return errBlock
	}
	w.Pos += copy(w.Buf[w.Pos:], d.literals[used:literals])
	return nil
}

// readLiterals fills d.literals, and returns their number and the rest of the block.
func (d *blockDecoder) readLiterals(src []byte) (size int, rest []byte, err error) {
	var padded [8]byte
	copy(padded[:], src)
	header := binary.LittleEndian.Uint64(padded[:])
	kind, layout := int(header&3), header>>2&3
	var length, packed int
	if kind == raw || kind == rle {
		length = [4]int{1, 2, 1, 3}[layout]
		size = int(header & (1<<(8*length) - 1) >> (3 + layout&1))
		packed = blockHeader{kind: kind, size: size}.stored()
	} else {
		width := [4]int{10, 10, 14, 18}[layout]
		length, size, packed = (4+2*width)/8, int(header>>4&(1<<width-1)), int(header>>(4+width)&(1<<width-1))
	}
	if size > maxBlockSize || length+packed > len(src) {
		return 0, nil, errBlock
	}
	data := src[length : length+packed]
	switch kind {
	case raw:
		copy(d.literals[:], data)
	case rle:
		fill(d.literals[:size], data[0])
	default:
		err = d.readHuffman(data, size, kind == treeless, layout == 0)
	}
	return size, src[length+packed:], err
}

func (d *blockDecoder) readHuffman(data []byte, size int, reuse, oneStream bool) (err error) {
	if !reuse {
		if d.huffman, data, err = huff0.ReadTable(data, d.huffman); err != nil {
			return fmt.Errorf("%w: %w", errBlock, err)
		}
		d.hasHuffman = true
	}
	if !d.hasHuffman {
		return errBlock
	}
	decompress := d.huffman.Decoder().Decompress4X
	if oneStream {
		decompress = d.huffman.Decoder().Decompress1X
	}
	out, err := decompress(d.literals[:0:size], data)
	if err != nil {
		return fmt.Errorf("%w: %w", errBlock, err)
	}
	if len(out) != size {
		return errBlock
	}
	copy(d.literals[:], out) // does nothing if they are in place
	return nil
}

// readSequenceHeader returns the number of sequences and their bits, and sets up their tables.
func (d *blockDecoder) readSequenceHeader(src []byte) (count int, rest []byte, err error) {
	switch {
	case len(src) >= 1 && src[0] < 128:
		count, src = int(src[0]), src[1:]
	case len(src) >= 2 && src[0] < 255:
		count, src = int(src[0]-128)<<8+int(src[1]), src[2:]
	case len(src) >= 3:
		count, src = int(binary.LittleEndian.Uint16(src[1:]))+0x7f00, src[3:]
	default:
		return 0, nil, errBlock
	}
	if count == 0 && len(src) == 0 {
		return 0, nil, nil
	}
	if count == 0 || len(src) == 0 || src[0]&3 != 0 {
		return 0, nil, errBlock
	}
	modes, src := src[0], src[1:]
	for i := range d.tables {
		if src, err = d.tables[i].read(src, modes>>(6-2*i)&3, &alphabets[i]); err != nil {
			return 0, nil, err
		}
	}
	return count, src, nil
}

// bitBuffer holds a block's sequences, which are read from the last bit down.
// Its size is a power of two, so that a position below 0 reads garbage until the block's end, where it is noticed.
type bitBuffer [2*maxBlockSize + 8]byte

// at returns at least 57 bits from bit pos upwards. Those below 0 come from the buffer's end.
func (b *bitBuffer) at(pos int) uint64 {
	start := uint(pos+8*bitOrigin) >> 3 % (2 * maxBlockSize)
	return binary.LittleEndian.Uint64(b[start:start+8]) >> (uint(pos) & 7)
}

// bitOrigin is where bit 0 lies in a bitBuffer. The last sequence looks at the bytes before it for states that it does not have.
const bitOrigin = 8

func low(v uint64, n uint8) uint64 { return v & (1<<(n&63) - 1) }

// cursor is a place among a block's sequences.
type cursor struct {
	pos     int // the number of bits left
	lastPos int // the same, had the latest sequence been the last
	states  [3]uint16
}

func (d *blockDecoder) startSequences(src []byte) (cursor, error) {
	if len(src) == 0 || src[len(src)-1] == 0 {
		return cursor{}, errBlock
	}
	copy(d.bits[bitOrigin:], src)
	c := cursor{pos: 8*(len(src)-1) + bits.Len8(src[len(src)-1]) - 1}
	for i := range c.states {
		c.pos -= int(d.tables[i].accuracy)
		c.states[i] = uint16(low(d.bits.at(c.pos), d.tables[i].accuracy))
	}
	return c, nil
}

// readSequences is the first hot loop. Offsets are left as they are coded.
func (d *blockDecoder) readSequences(c *cursor, batch []sequence) {
	pos := c.pos
	literal, offset, match := d.tables[0].state(uint64(c.states[0])), d.tables[1].state(uint64(c.states[1])), d.tables[2].state(uint64(c.states[2]))
	for i := range batch {
		s := &batch[i]
		pos -= int(offset.extra()) + int(match.extra())
		v := d.bits.at(pos)
		s.match = match.base() + uint32(low(v, match.extra()))
		s.offset = offset.base() + uint32(low(v>>(match.extra()&63), offset.extra()))

		c.lastPos = pos - int(literal.extra())
		pos = c.lastPos - int(literal.width()) - int(match.width()) - int(offset.width())
		v = d.bits.at(pos)
		nextOffset := offset.next() + low(v, offset.width())
		v >>= offset.width() & 63
		nextMatch := match.next() + low(v, match.width())
		v >>= match.width() & 63
		nextLiteral := literal.next() + low(v, literal.width())
		s.literals = literal.base() + uint32(low(v>>(literal.width()&63), literal.extra()))

		c.states = [3]uint16{uint16(nextLiteral), uint16(nextOffset), uint16(nextMatch)}
		literal, offset, match = d.tables[0].state(nextLiteral), d.tables[1].state(nextOffset), d.tables[2].state(nextMatch)
	}
	c.pos = pos
}

// execute is the second hot loop. It writes sequences, no further than end, and returns how many of the literals are used by then.
func (d *blockDecoder) execute(w *lz.Window, batch []sequence, used, literals, end int) (int, error) {
	out, at := w.Buf, w.Pos
	for _, s := range batch {
		count, length := int(s.literals), int(s.match)
		if used+count > literals || at+count+length > end {
			return 0, errBlock
		}
		if lz.Copy16(out, at, d.literals[:], used); count > 16 {
			copy(out[at:at+count], d.literals[used:])
		}
		at, used = at+count, used+count

		dist := int(s.offset) - 3
		if latest := &d.offsets; dist > 0 {
			latest[0], latest[1], latest[2] = dist, latest[0], latest[1]
		} else {
			dist = d.repeatOffset(s)
		}
		if dist >= length && dist <= at && length <= 32 {
			lz.Copy16(out, at, out, at-dist)
			lz.Copy16(out, at+16, out, at-dist+16)
		} else if err := w.Match(at, dist, length); err != nil {
			return 0, err
		}
		at += length
	}
	w.Pos = at
	return used, nil
}

// repeatOffset resolves an offset of 1 to 3, which names one of the latest, and moves it to the front.
func (d *blockDecoder) repeatOffset(s sequence) int {
	latest := &d.offsets
	if s.literals == 0 {
		s.offset++
	}
	switch s.offset {
	case 2:
		latest[0], latest[1] = latest[1], latest[0]
	case 3:
		latest[0], latest[1], latest[2] = latest[2], latest[0], latest[1]
	case 4:
		latest[0], latest[1], latest[2] = latest[0]-1, latest[0], latest[1]
	}
	return latest[0]
}
