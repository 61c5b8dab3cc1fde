// Package vdi reads VirtualBox disk images, dynamic and fixed: a header, one
// table of blocks, and the blocks.
package vdi

import (
	"encoding/binary"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/format"
	"github.com/decant-project/decant/pkg/disk/internal/layout"
)

// Format is VDI.
var Format = format.Format{Name: "vdi", Match: match, Map: mapImage}

const (
	signature = 0xbeda107f

	typeDynamic = 1
	typeFixed   = 2

	// An entry of this value or above is a block that was discarded or never written.
	firstHole = 0xfffffffe
)

type header struct {
	_           [64]byte // a greeting
	Signature   uint32
	Minor       uint16
	Major       uint16
	_           uint32
	Type        uint32
	_           [260]byte // flags and a comment
	TableOffset uint32
	DataOffset  uint32
	_           [20]byte // geometry
	DiskSize    uint64
	BlockSize   uint32
	BlockPrefix uint32
	Blocks      uint32
	_           [36]byte // blocks in use, and the image's own UUIDs
	Parent      [16]byte
}

func match(head []byte) bool {
	return len(head) >= 68 && binary.LittleEndian.Uint32(head[64:]) == signature
}

func mapImage(file format.File) error {
	image := layout.New("VDI", file)
	raw := make([]byte, binary.Size(header{}))
	if err := file.Read(raw, 0); err != nil {
		return err
	}
	var h header
	if _, err := binary.Decode(raw, binary.LittleEndian, &h); err != nil {
		return err
	}
	blockSize, prefix := int64(h.BlockSize), int64(h.BlockPrefix)
	switch {
	case h.Major != 1:
		return fault.Errorf(fault.Unsupported, "the VDI image is of version %d.%d; only version 1 is read", h.Major, h.Minor)
	case h.Type != typeDynamic && h.Type != typeFixed || h.Parent != [16]byte{}:
		return fault.Errorf(fault.Unsupported, "the VDI image is a differencing disk, which needs its parent; merge them with VBoxManage clonemedium")
	case !layout.PowerOfTwo(blockSize, 4<<10, 256<<20) || prefix > blockSize:
		return image.Corrupt("its blocks have %d bytes and a prefix of %d", blockSize, prefix)
	case h.DiskSize > uint64(h.Blocks)*uint64(blockSize):
		return image.Corrupt("%d blocks do not cover its disk of %d bytes", h.Blocks, h.DiskSize)
	}
	size := layout.Count(int64(h.DiskSize), layout.Sector) * layout.Sector
	if err := image.Declare(uint64(size)); err != nil {
		return err
	}
	if err := image.Reserve(0, int64(len(raw))); err != nil {
		return err
	}
	err := image.Table(int64(h.TableOffset), layout.Count(size, blockSize), 4, func(index int64, entry []byte) error {
		block := binary.LittleEndian.Uint32(entry)
		if block >= firstHole {
			return nil
		}
		if block >= h.Blocks {
			return image.Corrupt("block %d points outside the file", index)
		}
		return image.Place(int64(h.DataOffset)+int64(block)*(prefix+blockSize)+prefix, index*blockSize, blockSize)
	})
	if err != nil {
		return err
	}
	return image.Check(0)
}
