package vhdx

import (
	"slices"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/disk/internal/layout"
)

const (
	itemIsUser     = 1 << 0
	itemIsRequired = 1 << 2
	// hasParent is a flag in the upper half of the file parameters.
	hasParent = 1 << 33
)

var (
	fileParameters     = parseGUID("caa16737-fa36-4d43-b3b6-33f0aa44e76b")
	virtualDiskSize    = parseGUID("2fa54224-cd1b-4876-b211-5dbed83bf4b8")
	logicalSectorSize  = parseGUID("8141bf1d-a96f-4709-ba47-f233a8faab5f")
	physicalSectorSize = parseGUID("cda348c7-445d-4471-9cc9-e9885251c556")
	virtualDiskID      = parseGUID("beca12ab-b2e6-4523-93ef-c309e000c746")
	parentLocator      = parseGUID("a8d35f2d-b30b-454d-abf7-d3d84834ab0c")

	errDifferencing = fault.Errorf(fault.Unsupported, "the VHDX image is a differencing disk, which needs its parent; merge them with Merge-VHD or Convert-VHD")
)

// parameters are what the metadata says about the disk.
type parameters struct {
	size                  uint64
	blockSize, sectorSize int64
}

func (r reader) readMetadata(at region) (parameters, error) {
	items, err := r.readItems(at)
	if err != nil {
		return parameters{}, err
	}
	disk := parameters{
		size:       items[virtualDiskSize],
		blockSize:  int64(uint32(items[fileParameters])),
		sectorSize: int64(items[logicalSectorSize]),
	}
	switch {
	case items[fileParameters]&hasParent != 0:
		return disk, errDifferencing
	case !layout.PowerOfTwo(disk.blockSize, mib, 256*mib):
		return disk, r.Corrupt("its blocks have %d bytes", disk.blockSize)
	case disk.sectorSize != 512 && disk.sectorSize != 4096:
		return disk, r.Corrupt("its sectors have %d bytes", disk.sectorSize)
	}
	return disk, nil
}

// readItems returns the items that matter, each of which is one number.
func (r reader) readItems(at region) (map[guid]uint64, error) {
	table := make([]byte, slotSize)
	if err := r.file.Read(table, at.offset); err != nil {
		return nil, err
	}
	count := int(order.Uint16(table[10:]))
	if string(table[:8]) != "metadata" || count > maxEntries {
		return nil, r.Corrupt("its metadata table is malformed")
	}
	items := map[guid]uint64{}
	for entry := range slices.Chunk(table[entrySize:][:count*entrySize], entrySize) {
		id, flags := guid(entry), entry[24]
		offset, length := int64(order.Uint32(entry[16:])), int64(order.Uint32(entry[20:]))
		switch known := flags&itemIsUser == 0; {
		case known && id == parentLocator:
			return nil, errDifferencing
		case known && (id == physicalSectorSize || id == virtualDiskID):
		case known && (id == fileParameters || id == virtualDiskSize || id == logicalSectorSize):
			var value [8]byte
			if _, twice := items[id]; twice || length < 4 || length > 8 || offset < slotSize || offset+length > at.length {
				return nil, r.Corrupt("a metadata item is repeated, or lies outside its region")
			}
			if err := r.file.Read(value[:length], at.offset+offset); err != nil {
				return nil, err
			}
			items[id] = order.Uint64(value[:])
		case flags&itemIsRequired != 0:
			return nil, fault.Errorf(fault.Unsupported, "the VHDX image requires metadata of the unknown kind %x", id)
		}
	}
	return items, nil
}
