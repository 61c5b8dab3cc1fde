package vhdx

import (
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/fault"
)

const (
	// The first MiB has slots of this size: the signature, two headers, two region tables.
	slotSize   = 64 << 10
	headerSize = 4 << 10
	logSector  = 4 << 10
	entrySize  = 32
	maxEntries = 2047
)

var (
	tableRegion    = parseGUID("2dc27766-f623-4200-9d64-115e9bfd4a08")
	metadataRegion = parseGUID("8b7ca206-4790-4b9a-b8fe-575f050f886e")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type guid [16]byte

// parseGUID lays a constant out as Windows does, with its first three groups reversed.
func parseGUID(text string) guid {
	raw, _ := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	slices.Reverse(raw[:4])
	slices.Reverse(raw[4:6])
	slices.Reverse(raw[6:8])
	return guid(raw)
}

type region struct{ offset, length int64 }

type header struct {
	sequence uint64
	logID    guid
	version  uint16
	log      region
}

// readSigned returns the structure in a slot, or nil if its signature or checksum is wrong.
func (r reader) readSigned(slot int64, size int, signature string) ([]byte, error) {
	raw := make([]byte, size)
	if err := r.file.Read(raw, slot*slotSize); err != nil {
		return nil, err
	}
	sum := order.Uint32(raw[4:])
	clear(raw[4:8])
	if string(raw[:4]) != signature || crc32.Checksum(raw, castagnoli) != sum {
		return nil, nil
	}
	return raw, nil
}

// currentHeader is the later of the two. They are written in turn, so one may be torn.
func (r reader) currentHeader() (*header, error) {
	var current *header
	for _, slot := range []int64{1, 2} {
		raw, err := r.readSigned(slot, headerSize, "head")
		if err != nil {
			return nil, err
		}
		if raw != nil && (current == nil || order.Uint64(raw[8:]) > current.sequence) {
			current = &header{
				sequence: order.Uint64(raw[8:]),
				logID:    guid(raw[48:]),
				version:  order.Uint16(raw[66:]),
				log:      region{offset: int64(order.Uint64(raw[72:])), length: int64(order.Uint32(raw[68:]))},
			}
		}
	}
	if current == nil {
		return nil, r.Corrupt("both of its headers have a bad checksum")
	}
	if current.version != 1 {
		return nil, fault.Errorf(fault.Unsupported, "the VHDX image is of version %d; only version 1 is read", current.version)
	}
	return current, r.Reserve(0, mib)
}

// checkLog refuses an image whose tables may be behind its log. Entries count
// only if they carry the header's log id, which a clean close sets to zero.
func (r reader) checkLog(head *header) error {
	if head.logID == (guid{}) {
		return r.Reserve(head.log.offset, head.log.length)
	}
	return r.Table(head.log.offset, head.log.length/logSector, logSector, func(_ int64, sector []byte) error {
		if string(sector[:4]) == "loge" && guid(sector[32:]) == head.logID {
			return fault.Errorf(fault.Unsupported, "the VHDX image was not closed cleanly and has a log to replay; "+
				"attach it once in Hyper-V, or run qemu-img check -r all on it")
		}
		return nil
	})
}

// regionTable returns the entries of the first copy that is intact.
func (r reader) regionTable() ([]byte, error) {
	for _, slot := range []int64{3, 4} {
		raw, err := r.readSigned(slot, slotSize, "regi")
		if err != nil {
			return nil, err
		}
		if raw == nil {
			continue
		}
		count := order.Uint32(raw[8:])
		if count > maxEntries {
			return nil, r.Corrupt("it lists %d regions", count)
		}
		return raw[16:][:count*entrySize], nil
	}
	return nil, r.Corrupt("both of its region tables have a bad checksum")
}

func (r reader) findRegions(entries []byte) (table, metadata region, err error) {
	for entry := range slices.Chunk(entries, entrySize) {
		found := region{offset: int64(order.Uint64(entry[16:])), length: int64(order.Uint32(entry[24:]))}
		switch id, required := guid(entry), entry[28]&1 != 0; {
		case id == tableRegion && table == region{}:
			table = found
		case id == metadataRegion && metadata == region{}:
			metadata = found
		case id == tableRegion || id == metadataRegion:
			return table, metadata, r.Corrupt("it lists a region twice")
		case required:
			return table, metadata, fault.Errorf(fault.Unsupported, "the VHDX image requires a region of the unknown kind %x", id)
		}
	}
	if table.length == 0 || metadata.length < slotSize {
		return table, metadata, r.Corrupt("it lacks its block table or its metadata")
	}
	return table, metadata, r.Reserve(metadata.offset, metadata.length)
}
