package inflate

import (
	"errors"
	"math/bits"
)

// An entry says what a code means. From the low end it has: the bits that the
// code and its extra bits take (8), those of the code alone (4), flags (4), and a value (16).
const (
	isLiteral = 1 << 12
	isLink    = 1 << 13 // the value is a subtable's start, and the low bits are its width
	isEnd     = 1 << 14
	isInvalid = 1 << 15

	maxCodeBits  = 15
	literalBits  = 11
	distanceBits = 8
	lengthsBits  = 7

	// tableSize holds any complete code: at worst a subtable for every other symbol.
	tableSize = 1 << 13
)

// table finds an entry by the next bits of input. Long codes take a second step.
type table [tableSize]uint32

var errCode = errors.New("a Huffman code is invalid")

// What the symbols of each alphabet mean, as entries without their code's length.
var literalMeanings, distanceMeanings, lengthMeanings = meanings()

func meanings() (literals [288]uint32, distances [32]uint32, lengths [19]uint32) {
	for symbol := range uint32(256) {
		literals[symbol] = symbol<<16 | isLiteral
	}
	for i, base := uint32(0), uint32(3); i < 28; i++ {
		extra := max(i/4, 1) - 1
		literals[257+i], base = base<<16|extra, base+1<<extra
	}
	literals[256], literals[285], literals[286], literals[287] = isEnd, 258<<16, isInvalid, isInvalid
	for i, base := uint32(0), uint32(1); i < 30; i++ {
		extra := max(i/2, 1) - 1
		distances[i], base = base<<16|extra, base+1<<extra
	}
	distances[30], distances[31] = isInvalid, isInvalid
	for symbol := range lengths {
		lengths[symbol] = uint32(symbol) << 16
	}
	return literals, distances, lengths
}

// build fills t with the canonical code of the given lengths, width bits to the first step.
func (t *table) build(lengths []uint8, meanings []uint32, width uint8) error {
	var count, next [maxCodeBits + 1]uint32
	for _, length := range lengths {
		count[length&maxCodeBits]++
	}
	code, longest := uint32(0), uint8(0)
	for length := uint8(1); length <= maxCodeBits; length++ {
		next[length] = code << 1
		if code = code<<1 + count[length]; count[length] > 0 {
			longest = length
		}
	}
	// Only a code of one symbol, or of none, may leave bit patterns unused.
	if code != 1<<maxCodeBits && (longest > 1 || count[1] > 1) {
		return errCode
	}
	first := t[:1<<width]
	if code != 1<<maxCodeBits || longest > width {
		for i := range first {
			first[i] = isInvalid
		}
	}
	used := uint32(len(first))
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		pattern := uint32(bits.Reverse16(uint16(next[length]))) >> (16 - length)
		next[length]++
		entry, into := meanings[symbol]+uint32(length)<<8+uint32(length), first
		if length > width {
			link := &first[pattern&(1<<width-1)]
			if *link&isLink == 0 {
				*link, used = used<<16|isLink|uint32(longest-width), used+1<<(longest-width)
			}
			into, pattern, length = t[*link>>16:][:1<<(longest-width)], pattern>>width, length-width
		}
		for i, step := int(pattern), 1<<length; i < len(into); i += step {
			into[i] = entry
		}
	}
	return nil
}

// follow takes the second step. rest is the input after the first one's bits.
func (t *table) follow(link uint32, rest uint64) uint32 {
	return t[(link>>16+uint32(rest)&(1<<(link&15)-1))%tableSize]
}

// value is an entry's value plus its extra bits.
func value(entry uint32, input uint64) int {
	return int(entry>>16) + int(input&(1<<(entry&63)-1)>>(entry>>8&15))
}
