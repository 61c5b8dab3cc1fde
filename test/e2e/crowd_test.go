package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decant-project/decant/internal/testing/long"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// The times are logged for a person to compare, and decide nothing.
func TestCrowdOfImports(t *testing.T) {
	long.Only(t)
	rig.Serial(t)
	const crowd = 50
	disk := rig.Disk(110, rig.MiB)
	source := rig.HTTP(rig.Publish(t, disk))
	timed := func(start func(name string), done func(name string)) time.Duration {
		began := time.Now()
		for _, step := range []func(string){start, done} {
			for i := range crowd {
				step(fmt.Sprint("v", i))
			}
		}
		return time.Since(began).Round(100 * time.Millisecond)
	}

	ns := rig.NewNamespace(t)
	imports := timed(func(name string) { ns.Create(rig.DataVolume(name, source)) }, func(name string) { ns.Succeeds(name) })
	for i := range crowd {
		ns.Holds(fmt.Sprint("v", i), disk)
	}
	ns.NoLitter()

	idle := rig.NewNamespace(t)
	floor := timed(func(name string) {
		idle.Create(rig.Claim(name), rig.Pod(name, name, corev1.PersistentVolumeFilesystem, "true"))
	}, func(name string) {
		pod := &corev1.Pod{}
		idle.Await(name, pod, func() error {
			if states := pod.Status.ContainerStatuses; len(states) == 0 || states[0].State.Terminated == nil {
				return fmt.Errorf("pod %s has not run", name)
			}
			return nil
		})
	})
	t.Logf("%d imports took %v; as many idle pods on new claims took %v; ratio %.2f", crowd, imports, floor, imports.Seconds()/floor.Seconds())
}

func TestSettledVolumesCauseNoWrites(t *testing.T) {
	long.Only(t)
	rig.Serial(t)
	ns := rig.NewNamespace(t)
	ns.Import("done", rig.Disk(111, rig.MiB))
	ns.NoLitter()
	ns.Create(
		rig.DataVolume("upload", rig.Upload()),
		rig.DataVolume("late", rig.Blank(), rig.Class(rig.LateClass)),
		rig.DataVolume("classless", rig.Blank(), rig.Class("absent"), inferred),
		rig.DataVolume("sourceless", rig.CloneOf(ns.Name, "absent")))
	ns.AwaitPhase("upload", cdiv1.UploadReady)
	rig.Eventually(t, func() error { return rig.Idle(5 * time.Second) })
	rig.Must(t, rig.Idle(time.Minute))
}
