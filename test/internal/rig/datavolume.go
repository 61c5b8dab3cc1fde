package rig

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

// DataVolume returns the named DataVolume as it is now.
func (ns *Namespace) DataVolume(name string) *cdiv1.DataVolume {
	ns.T.Helper()
	dv := &cdiv1.DataVolume{}
	ns.Get(name, dv)
	return dv
}

// Claim returns the named claim, once it exists.
func (ns *Namespace) Claim(name string) *corev1.PersistentVolumeClaim {
	ns.T.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	ns.Await(name, claim, func() error { return nil })
	return claim
}

// AwaitBound returns the named claim, once it is bound.
func (ns *Namespace) AwaitBound(name string) *corev1.PersistentVolumeClaim {
	ns.T.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	ns.Await(name, claim, func() error {
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("claim %s is %s, not Bound", name, claim.Status.Phase)
		}
		return nil
	})
	return claim
}

// AwaitPhase returns the named DataVolume, once it is in the given phase.
func (ns *Namespace) AwaitPhase(name string, phase cdiv1.DataVolumePhase) *cdiv1.DataVolume {
	ns.T.Helper()
	dv := &cdiv1.DataVolume{}
	ns.Await(name, dv, func() error {
		if dv.Status.Phase == phase {
			return nil
		}
		err := fmt.Errorf("not %s: %s", phase, Summary(dv))
		if dv.Status.Phase == cdiv1.Failed {
			return hopeless{err}
		}
		return err
	})
	return dv
}

// Succeeds returns the named DataVolume, once it has succeeded.
func (ns *Namespace) Succeeds(name string) *cdiv1.DataVolume {
	ns.T.Helper()
	return ns.AwaitPhase(name, cdiv1.Succeeded)
}

// Import makes a DataVolume that holds image, and waits until it has succeeded.
func (ns *Namespace) Import(name string, image []byte, options ...Option) *cdiv1.DataVolume {
	ns.T.Helper()
	ns.Create(DataVolume(name, HTTP(Publish(ns.T, image)), options...))
	return ns.Succeeds(name)
}

// AwaitMessage waits until one condition's reason and message hold all of
// parts, in any case. The DataVolume must not succeed meanwhile.
func (ns *Namespace) AwaitMessage(name string, parts ...string) *cdiv1.DataVolume {
	ns.T.Helper()
	dv := &cdiv1.DataVolume{}
	ns.Await(name, dv, func() error {
		err := fmt.Errorf("no condition says %q: %s", parts, Summary(dv))
		if dv.Status.Phase == cdiv1.Succeeded {
			return hopeless{err}
		}
		for _, condition := range dv.Status.Conditions {
			if Says(condition.Reason+": "+condition.Message, parts...) == nil {
				return nil
			}
		}
		return err
	})
	return dv
}

// Condition returns a DataVolume's condition of one type, or the zero value.
func Condition(dv *cdiv1.DataVolume, kind cdiv1.DataVolumeConditionType) cdiv1.DataVolumeCondition {
	for _, condition := range dv.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return cdiv1.DataVolumeCondition{}
}

// Summary gives a DataVolume's status in one line.
func Summary(dv *cdiv1.DataVolume) string {
	var line strings.Builder
	fmt.Fprintf(&line, "DataVolume %s is %q at %s after %d restarts", dv.Name, dv.Status.Phase, dv.Status.Progress, dv.Status.RestartCount)
	for _, condition := range dv.Status.Conditions {
		fmt.Fprintf(&line, "; %s=%s %s %q", condition.Type, condition.Status, condition.Reason, condition.Message)
	}
	return line.String()
}

// AwaitAnnotation returns the named claim, once an annotation of its has the given value.
func (ns *Namespace) AwaitAnnotation(name, key, value string) *corev1.PersistentVolumeClaim {
	ns.T.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	ns.Await(name, claim, func() error {
		if got := claim.Annotations[key]; got != value {
			return fmt.Errorf("claim %s has %s=%q, not %q", name, key, got, value)
		}
		return nil
	})
	return claim
}
