package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

func BenchmarkImport(b *testing.B) {
	disk := rig.Disk(112, rig.MiB)
	source := rig.HTTP(rig.Publish(b, disk))
	for _, count := range []int{1, 50} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			rig.AwaitEmpty(b)
			var volumes []*cdiv1.DataVolume
			for i := range count {
				volumes = append(volumes, rig.DataVolume(fmt.Sprint("v", i), source))
			}
			ns := rig.NewNamespace(b)
			measurePace(b, volumes, ns)
			for _, volume := range volumes {
				ns.Holds(volume.Name, disk)
			}
		})
	}
}

func BenchmarkClone(b *testing.B) {
	dir, url := serveCorpus(b)
	run := func(strategy string, mode corev1.PersistentVolumeMode) {
		b.Run(strategy+"-"+string(mode), func(b *testing.B) {
			rig.AwaitEmpty(b)
			home, away := rig.NewNamespace(b), rig.NewNamespace(b)
			home.Create(rig.DataVolume("golden", rig.HTTP(url+"/plain.qcow2"), rig.Size("4Gi"), rig.Mode(mode)))
			home.Succeeds("golden")
			home.NoLitter()
			clone := rig.DataVolume("v", rig.CloneOf(home.Name, "golden"), rig.Size("4Gi"), rig.Mode(mode), cloneBy(strategy))
			measurePace(b, []*cdiv1.DataVolume{clone}, away, home)
			if got := away.DataVolume("v").Annotations[names.CloneType]; got != strategy {
				b.Errorf("cloned by %q", got)
			}
			away.HoldsFile("v", filepath.Join(dir, "disk.raw"))
		})
	}
	for _, strategy := range cloneStrategies {
		run(strategy, corev1.PersistentVolumeFilesystem)
	}
	run("copy", corev1.PersistentVolumeBlock)
}

// measurePace creates the volumes in ns, and reports their time and what they cost there and in the others.
func measurePace(b *testing.B, volumes []*cdiv1.DataVolume, ns *rig.Namespace, others ...*rig.Namespace) {
	if b.N != 1 {
		b.Fatal("run with -benchtime 1x")
	}
	var tallies []func() (pods, claims, writes int)
	for _, watched := range append(others, ns) {
		tallies = append(tallies, tally(watched))
	}
	rig.MustRun(b, "sync") // What was written before must not share the disk.
	began := time.Now()
	for _, volume := range volumes {
		ns.Create(volume)
	}
	for _, volume := range volumes {
		ns.Succeeds(volume.Name)
	}
	took := time.Since(began)
	for _, watched := range append(others, ns) {
		watched.NoLitter()
	}

	var pods, claims, writes int
	for _, sum := range tallies {
		p, c, w := sum()
		pods, claims, writes = pods+p, claims+c, writes+w
	}
	b.ReportMetric(float64(pods), "pods")
	b.ReportMetric(float64(claims), "claims")
	b.ReportMetric(float64(writes), "writes")
	rig.ReportPace(b, took, rig.Floor(b, len(volumes)))
}

// tally counts a namespace's pods and claims from now on, and the writes to its DataVolumes and claims. A clone's source is left out.
func tally(ns *rig.Namespace) func() (pods, claims, writes int) {
	pods := rig.History[*corev1.Pod](ns, &corev1.PodList{})
	claims := rig.History[*corev1.PersistentVolumeClaim](ns, &corev1.PersistentVolumeClaimList{})
	volumes := rig.History[*cdiv1.DataVolume](ns, &cdiv1.DataVolumeList{})
	return func() (int, int, int) {
		newClaims := slices.DeleteFunc(claims(), func(claim *corev1.PersistentVolumeClaim) bool { return claim.Name == "golden" })
		newVolumes := slices.DeleteFunc(volumes(), func(volume *cdiv1.DataVolume) bool { return volume.Name == "golden" })
		return rig.Distinct(pods()), rig.Distinct(newClaims), len(newClaims) + len(newVolumes)
	}
}
