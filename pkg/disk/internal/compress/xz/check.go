package xz

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"hash/crc64"
	"sync"
)

// check is the sum that ends each block of a stream, in the file's byte order.
type check interface {
	Write(p []byte) (int, error)
	Sum(b []byte) []byte
	Size() int
}

// checks are the kinds that the format defines, by their number.
var checks = map[byte]func() check{
	0x00: func() check { return noCheck{} },
	0x01: func() check { return new(crc32Check) },
	0x04: func() check { return new(crc64Check) },
	0x0a: func() check { return sha256.New() },
}

type noCheck struct{}

func (noCheck) Write(p []byte) (int, error) { return len(p), nil }
func (noCheck) Sum(b []byte) []byte         { return b }
func (noCheck) Size() int                   { return 0 }

type crc32Check struct{ sum uint32 }

func (c *crc32Check) Write(p []byte) (int, error) {
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p)
	return len(p), nil
}
func (c *crc32Check) Sum(b []byte) []byte { return binary.LittleEndian.AppendUint32(b, c.sum) }
func (c *crc32Check) Size() int           { return crc32.Size }

// crc64Check is xz's usual check. Go has no assembly for it, and most of a
// disk is zeros, so it steps over each page of those with one lookup.
type crc64Check struct{ sum uint64 }

var (
	ecma     = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(crc64.ECMA) })
	zeroPage [4 << 10]byte

	// overZeroPage is what a page of zeros makes of each byte of the CRC's register.
	// The step is linear, so the results for the eight bytes add up to that for the register.
	overZeroPage = sync.OnceValue(func() *[8][256]uint64 {
		var table [8][256]uint64
		for bit := range 64 {
			result, row := ^crc64.Update(^(uint64(1)<<bit), ecma(), zeroPage[:]), &table[bit/8]
			for lower := range 1 << (bit % 8) {
				row[1<<(bit%8)+lower] = result ^ row[lower]
			}
		}
		return &table
	})
)

func (c *crc64Check) Write(p []byte) (int, error) {
	table, start := overZeroPage(), 0
	for at := 0; at+len(zeroPage) <= len(p); at += len(zeroPage) {
		if !bytes.Equal(p[at:at+len(zeroPage)], zeroPage[:]) {
			continue
		}
		register := ^crc64.Update(c.sum, ecma(), p[start:at])
		c.sum, start = 1<<64-1, at+len(zeroPage)
		for i := range table {
			c.sum ^= table[i][byte(register>>(8*i))]
		}
	}
	c.sum = crc64.Update(c.sum, ecma(), p[start:])
	return len(p), nil
}
func (c *crc64Check) Sum(b []byte) []byte { return binary.LittleEndian.AppendUint64(b, c.sum) }
func (c *crc64Check) Size() int           { return crc64.Size }
