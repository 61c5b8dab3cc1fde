package fill

import (
	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/source"
	"github.com/decant-project/decant/pkg/source/gcs"
	"github.com/decant-project/decant/pkg/source/http"
	"github.com/decant-project/decant/pkg/source/registry"
	"github.com/decant-project/decant/pkg/source/s3"
	"github.com/decant-project/decant/pkg/worker"
)

var origins = map[worker.Origin]func(worker.Source, source.Notify) (source.Source, error){
	worker.HTTP:     http.New,
	worker.S3:       s3.New,
	worker.GCS:      gcs.New,
	worker.Registry: registry.New,
	worker.Node:     func(worker.Source, source.Notify) (source.Source, error) { return registry.Node(), nil },
}

// NewSource returns the source that spec describes.
func NewSource(spec worker.Source, notify source.Notify) (source.Source, error) {
	build, known := origins[spec.Origin]
	if !known {
		return nil, fault.Errorf(fault.Unsupported, "this worker cannot import from a source of kind %q", spec.Origin)
	}
	return build(spec, notify)
}
