package datavolume

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/record"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/pkg/controller/internal/request"
)

// collects deletes a DataVolume whose time is up. The claim passes to the
// DataVolume's owners first, and the DataVolume goes only once that is seen.
func (p *plan) collects() bool {
	if !p.collectable() {
		return false
	}
	due := conditionOf(p.volume, cdiv1.DataVolumeReady).LastTransitionTime.Add(*p.settings.TTL)
	if p.now.Before(due) {
		p.recheck = due.Sub(p.now)
		return false
	}
	owners := p.claim.OwnerReferences
	if !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ref.UID == p.volume.UID }) {
		p.removes = append(p.removes, p.volume)
		return true
	}
	p.editedClaim = p.claim.DeepCopy()
	owners = withoutOwner(p.editedClaim.OwnerReferences, p.volume)
	for _, heir := range p.volume.OwnerReferences {
		if !slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool { return ref.UID == heir.UID }) {
			owners = append(owners, heir)
		}
	}
	p.editedClaim.OwnerReferences, p.bequeaths = owners, true
	return true
}

func (w *world) collectable() bool {
	if w.settings.TTL == nil || !w.settled() || w.claim.DeletionTimestamp != nil || w.volume.Annotations[names.DeleteAfterCompletion] == "false" {
		return false
	}
	// KubeVirt would only make it again.
	if owner := metav1.GetControllerOfNoCopy(w.volume); owner != nil && owner.Kind == "VirtualMachine" {
		return false
	}
	stored, _ := record.Of(w.claim)
	return stored.Phase == cdiv1.Succeeded && request.MadeFor(w.claim, w.volume)
}
