package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/decant-project/decant/internal/testing/long"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

func TestCrowdOfImports(t *testing.T) {
	long.Only(t)
	rig.Serial(t)
	const crowd = 50
	disk := rig.Disk(110, rig.MiB)
	source := rig.HTTP(rig.Publish(t, disk))
	ns := rig.NewNamespace(t)
	for i := range crowd {
		ns.Create(rig.DataVolume(fmt.Sprint("v", i), source))
	}
	for i := range crowd {
		ns.Succeeds(fmt.Sprint("v", i))
		ns.Holds(fmt.Sprint("v", i), disk)
	}
	ns.NoLitter()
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
