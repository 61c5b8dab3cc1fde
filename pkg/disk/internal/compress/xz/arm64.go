package xz

import "encoding/binary"

const arm64ID = 0x0a

// arm64Filter turns the absolute addresses that a compressor put into ARM64
// code back into relative ones. It works on a copy, since matches refer to the filtered bytes.
type arm64Filter struct {
	pos  uint32 // of held in the block
	held []byte // less than an instruction
	out  []byte
}

// undo returns all of the chunk that is whole instructions, good until the next call.
func (f *arm64Filter) undo(chunk []byte) []byte {
	f.out = append(append(f.out[:0], f.held...), chunk...)
	whole := len(f.out) &^ 3
	for at := 0; at < whole; at, f.pos = at+4, f.pos+4 {
		binary.LittleEndian.PutUint32(f.out[at:], relative(binary.LittleEndian.Uint32(f.out[at:]), f.pos))
	}
	f.held = append(f.held[:0], f.out[whole:]...)
	return f.out[:whole]
}

// rest returns the last bytes of a block, which are never filtered.
func (f *arm64Filter) rest() []byte {
	rest := f.held
	f.held = nil
	return rest
}

// relative restores a BL instruction at pos, or an ADRP that reaches no further than 512 MiB.
func relative(word, pos uint32) uint32 {
	const bl, blMask, adrp, adrpMask, adrpAddress = 0x94000000, 0xfc000000, 0x90000000, 0x9f000000, 0x60ffffe0
	if word&blMask == bl {
		return bl | (word-pos/4)&^blMask
	}
	if word&adrpMask != adrp {
		return word
	}
	// The page is a signed number of 21 bits, whose lowest two are stored apart.
	page := int32(word>>5<<2|word>>29&3) << 11 >> 11
	if page < -1<<17 || page >= 1<<17 {
		return word
	}
	restored := uint32((page - int32(pos>>12)) << 14 >> 14)
	return word&^adrpAddress | (restored<<29|restored>>2&0x7ffff<<5)&adrpAddress
}
