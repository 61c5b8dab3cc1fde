// Package deploy holds what installs Decant: the Helm chart, of which the plain
// manifest is a rendering, and the guard that the server applies by itself.
package deploy

import (
	_ "embed"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed guard.yaml
var guard string

// Guard returns the objects of guard.yaml for an install in the given namespace.
func Guard(namespace string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for document := range strings.SplitSeq(strings.ReplaceAll(guard, `"cdi"`, `"`+namespace+`"`), "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			return nil, fmt.Errorf("reading guard.yaml: %w", err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}
