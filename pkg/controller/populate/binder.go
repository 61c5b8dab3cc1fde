package populate

import (
	"time"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/pkg/controller/internal/unbound"
)

// binderPatience is the longest that a claim's status waits for Kubernetes' volume binder.
const binderPatience = 3 * time.Second

// yieldsToBinder reports whether the record must wait, because the binder is
// about to note the provisioner on the claim. If another write gets in between,
// the binder raises a ProvisioningFailed event, on which virtctl gives up.
func (p *plan) yieldsToBinder() bool {
	if !p.reports || len(p.removes)+len(p.notices) > 0 {
		return false // A tenant must not be able to put off a removal, and an event would be lost.
	}
	if p.class == nil || p.class.Provisioner == names.NoProvisioner || p.claim.Spec.VolumeName != "" || p.claim.Annotations[names.StorageProvisioner] != "" {
		return false
	}
	until := p.binderDue().Add(binderPatience)
	if !p.now.Before(until) {
		return false
	}
	p.recheckAt(until)
	return true
}

// binderDue is about when the claim became ready for a volume, or zero if it is
// not. The choice of a node bears no time, but comes just before or after a helper.
func (p *plan) binderDue() (due time.Time) {
	switch {
	case !unbound.Late(p.claim, p.class):
		return p.claim.CreationTimestamp.Time
	case p.claim.Annotations[names.SelectedNode] == "":
		return due
	case len(p.creates) > 0:
		return p.now
	}
	for _, object := range p.helpers {
		if made := object.GetCreationTimestamp(); p.madeForClaim(object) && made.After(due) {
			due = made.Time
		}
	}
	return due
}
