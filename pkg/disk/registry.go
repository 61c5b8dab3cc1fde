package disk

import (
	"github.com/decant-project/decant/pkg/disk/internal/compress"
	"github.com/decant-project/decant/pkg/disk/internal/format"
	"github.com/decant-project/decant/pkg/disk/internal/qcow2"
)

// What a file may be. The first match wins, in the order of these lists, and a file that matches nothing is raw.
var (
	compressions = []format.Wrapper{compress.Gzip, compress.XZ, compress.Zstd, compress.Bzip2}
	formats      = []format.Format{qcow2.Format}
	containers   = []format.Wrapper{}
	footers      = []format.Footer{}
)
