package datavolume

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// defaultLabels tell KubeVirt which instancetype and preference suit a disk.
var defaultLabels = []string{
	"instancetype.kubevirt.io/default-instancetype", "instancetype.kubevirt.io/default-instancetype-kind",
	"instancetype.kubevirt.io/default-preference", "instancetype.kubevirt.io/default-preference-kind",
}

func (p *plan) inheritFromSource() {
	if p.dataSource != nil {
		p.inherit(p.dataSource)
	}
	p.inherit(p.source.Object())
}

// inherit copies the four labels as a set, unless the DataVolume has any of them.
func (p *plan) inherit(from client.Object) {
	if slices.ContainsFunc(defaultLabels, func(key string) bool { return metav1.HasLabel(p.edited.ObjectMeta, key) }) {
		return
	}
	for _, key := range defaultLabels {
		if value, ok := from.GetLabels()[key]; ok {
			metav1.SetMetaDataLabel(&p.edited.ObjectMeta, key, value)
		}
	}
}
