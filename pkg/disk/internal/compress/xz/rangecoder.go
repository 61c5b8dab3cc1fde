package xz

import "math/bits"

// probability is the chance that a bit is 0, in 2048ths.
type probability = uint16

const (
	probabilityBits = 11
	evenChance      = 1 << probabilityBits / 2
	adaptShift      = 5
	maxPacked       = 1 << 16
)

// coder is a range decoder. It is passed and returned by value, which keeps it in registers.
type coder struct {
	width, code uint32
	pos         uint32
	src         *[maxPacked]byte
}

// filled is called before each bit. Reading past the chunk is noticed at its end.
func (c coder) filled() coder {
	if c.width < 1<<24 {
		c.width <<= 8
		c.code = c.code<<8 | uint32(c.src[uint16(c.pos)])
		c.pos++
	}
	return c
}

// bit decodes a bit that the caller branches on.
func (c coder) bit(p *probability) (coder, bool) {
	bound := c.width >> probabilityBits * uint32(*p)
	if c.code < bound {
		c.width = bound
		*p += (1<<probabilityBits - *p) >> adaptShift
		return c, false
	}
	c.width -= bound
	c.code -= bound
	*p -= *p >> adaptShift
	return c, true
}

// step decodes a bit without branching. Its result is all ones for a 0, and 0 for a 1.
func (c coder) step(p uint32) (coder, uint32) {
	bound := c.width >> probabilityBits * p
	zero := uint32((int64(c.code) - int64(bound)) >> 63)
	c.code -= bound &^ zero
	c.width -= bound
	c.width ^= (c.width ^ bound) & zero
	return c, zero
}

// adapted is p after a step, by the same rule as in bit.
func adapted(p, zero uint32) probability {
	return probability(int32(p) - int32(p-zero&(1<<probabilityBits-1<<adaptShift+1))>>adaptShift)
}

// tree decodes a number below len(probs), high bit first. Both of a node's
// children are loaded while its own bit is still being worked out.
func (c coder) tree(probs []probability) (coder, uint32) {
	node, p, size := uint32(1), uint32(probs[1]), uint32(len(probs))
	var zero uint32
	for level := size; level > 2; level >>= 1 {
		right, left := uint32(probs[2*node+1]), uint32(probs[2*node])
		c, zero = c.filled().step(p)
		probs[node] = adapted(p, zero)
		node, p = 2*node+1+zero, right^(left^right)&zero
	}
	c, zero = c.filled().step(p)
	probs[node] = adapted(p, zero)
	return c, 2*node + 1 + zero - size
}

// reverseTree decodes n bits, low bit first.
func (c coder) reverseTree(probs []probability, n uint32) (coder, uint32) {
	c, v := c.tree(probs[:1<<(n&7)])
	return c, uint32(bits.Reverse8(uint8(v)) >> ((8 - n) & 7))
}

// matchedLiteral decodes a byte with other probabilities for as long as it agrees with match.
func (c coder) matchedLiteral(probs *literalModel, match uint32) (coder, uint32) {
	node, agreeing := uint32(1), uint32(0x100)
	var zero uint32
	for range 8 {
		match <<= 1
		expected := match & agreeing
		at := &probs[(agreeing+expected+node)%uint32(len(probs))]
		p := uint32(*at)
		c, zero = c.filled().step(p)
		*at = adapted(p, zero)
		node, agreeing = 2*node+1+zero, expected^agreeing&zero
	}
	return c, node
}

// direct decodes n bits of even chance.
func (c coder) direct(n uint32) (coder, uint32) {
	var v uint32
	for range n {
		c = c.filled()
		c.width >>= 1
		c.code -= c.width
		zero := uint32(int32(c.code) >> 31)
		c.code += c.width & zero
		v = 2*v + 1 + zero
	}
	return c, v
}
