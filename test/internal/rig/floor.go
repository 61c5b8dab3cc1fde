package rig

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// AwaitEmpty waits until what earlier tests made is gone, so that its removal slows no measurement.
func AwaitEmpty(t testing.TB) {
	t.Helper()
	Eventually(t, leftovers)
}

// Floor returns how long Kubernetes alone takes to bind count new claims and run a pod
// on each that does nothing. A single pod's time varies, so it is the median of three.
func Floor(t testing.TB, count int) time.Duration {
	t.Helper()
	if count > 1 {
		return idlePods(NewNamespace(t), count)
	}
	times := []time.Duration{idlePods(NewNamespace(t), 1), idlePods(NewNamespace(t), 1), idlePods(NewNamespace(t), 1)}
	slices.Sort(times)
	return times[1]
}

func idlePods(ns *Namespace, count int) time.Duration {
	began := time.Now()
	for i := range count {
		name := fmt.Sprint("idle-", i)
		pod := Pod(name, name, corev1.PersistentVolumeFilesystem, "true")
		pod.Spec.AutomountServiceAccountToken, pod.Spec.EnableServiceLinks = nil, nil // An ordinary pod has the defaults.
		ns.Create(Claim(name), pod)
	}
	for i := range count {
		pod := &corev1.Pod{}
		ns.Await(fmt.Sprint("idle-", i), pod, func() error {
			if states := pod.Status.ContainerStatuses; len(states) == 0 || states[0].State.Terminated == nil {
				return fmt.Errorf("pod %s has not run", pod.Name)
			}
			return nil
		})
	}
	return time.Since(began)
}

// ReportPace reports a time beside its floor, in place of the time for each operation.
func ReportPace(b *testing.B, took, floor time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "wall-s")
	b.ReportMetric(floor.Seconds(), "floor-s")
	b.ReportMetric(took.Seconds()/floor.Seconds(), "floors")
}
