package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// The keys are spelled out, since virtctl has its own copy of them.
const (
	virtctlTarget  = "cdi.kubevirt.io/storage.upload.target"
	virtctlPhase   = "cdi.kubevirt.io/storage.pod.phase"
	virtctlReady   = "cdi.kubevirt.io/storage.pod.ready"
	virtctlBindNow = "cdi.kubevirt.io/storage.bind.immediate.requested"
)

var (
	errVirtctlAbsent    = errors.New("the claim does not exist")
	errVirtctlPopulated = errors.New("the claim is already populated")
	errVirtctlNoTarget  = errors.New("the claim is not available for upload")
	errVirtctlUnbound   = errors.New("the volume waits for a consumer; --force-bind would help")
)

// virtctl makes the calls of `virtctl image-upload` for the name "v", in their
// order, and judges the answers as that program does.
type virtctl struct {
	ns                           *rig.Namespace
	pvcMode, noCreate, forceBind bool
	// class is empty for the default one.
	class string
}

func (v virtctl) upload(image []byte) error {
	var claim corev1.PersistentVolumeClaim
	err := v.ns.TryGet("v", &claim)
	switch {
	case err == nil:
		err = v.checkExisting(&claim)
	case apierrors.IsNotFound(err) && v.noCreate:
		err = errVirtctlAbsent
	case apierrors.IsNotFound(err):
		err = v.ns.TryCreate(v.object())
	}
	if err == nil {
		err = v.awaitReady()
	}
	if err != nil {
		return err
	}
	if err := v.ns.Client.Get(v.ns.T.Context(), client.ObjectKey{Name: "config"}, &cdiv1.CDIConfig{}); err != nil {
		return err
	}
	u := newUploader(v.ns, "v")
	u.expect(u.send(http.MethodHead, "/v1beta1/upload-async", nil), http.StatusOK)
	u.expect(u.send(http.MethodPost, "/v1beta1/upload-async", image), http.StatusOK)
	rig.Eventually(v.ns.T, func() error {
		v.ns.Get("v", &claim)
		return rig.Says(claim.Annotations[virtctlPhase], "Succeeded")
	})
	return nil
}

func (v virtctl) checkExisting(claim *corev1.PersistentVolumeClaim) error {
	if !v.pvcMode {
		var dv cdiv1.DataVolume
		if err := v.ns.TryGet("v", &dv); err != nil {
			return err
		}
		if dv.Annotations["cdi.kubevirt.io/storage.usePopulator"] == "true" {
			if claim.Status.Phase == corev1.ClaimBound {
				return errVirtctlPopulated
			}
			staging := claim.Annotations["cdi.kubevirt.io/storage.populator.pvcPrime"]
			claim = &corev1.PersistentVolumeClaim{}
			if err := v.ns.TryGet(staging, claim); err != nil {
				return fmt.Errorf("the staging claim %q: %w", staging, err)
			}
		}
	}
	switch {
	case claim.Annotations[virtctlPhase] == "Succeeded":
		return errVirtctlPopulated
	case metav1.HasAnnotation(claim.ObjectMeta, virtctlTarget):
		return nil
	case !v.noCreate:
		return errVirtctlNoTarget
	}
	v.ns.Update(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, virtctlTarget, "") })
	return nil
}

func (v virtctl) object() client.Object {
	options := []rig.Option{func(dv *cdiv1.DataVolume) {
		dv.Spec.ContentType, dv.Spec.Storage.VolumeMode, dv.Spec.Storage.StorageClassName = cdiv1.DataVolumeKubeVirt, nil, nil
	}}
	if v.class != "" {
		options = append(options, rig.Class(v.class))
	}
	if v.forceBind {
		options = append(options, rig.Annotate(virtctlBindNow, ""))
	}
	if !v.pvcMode {
		return rig.DataVolume("v", rig.Upload(), options...)
	}
	return rig.Claim("v", append(options, rig.Annotate(virtctlTarget, ""),
		rig.Annotate("cdi.kubevirt.io/storage.contentType", "kubevirt"), rig.Label("cdi.kubevirt.io/applyStorageProfile", "true"))...)
}

func (v virtctl) awaitReady() (fatal error) {
	rig.Eventually(v.ns.T, func() error {
		var dv cdiv1.DataVolume
		var claim corev1.PersistentVolumeClaim
		fatal = errors.Join(client.IgnoreNotFound(v.ns.TryGet("v", &dv)), client.IgnoreNotFound(v.ns.TryGet("v", &claim)))
		switch phase := dv.Status.Phase; {
		case fatal != nil, v.pvcMode && claim.Annotations[virtctlReady] == "true", !v.pvcMode && phase == cdiv1.UploadReady:
			return nil
		case !v.pvcMode && !v.forceBind && (phase == cdiv1.WaitForFirstConsumer || phase == cdiv1.PendingPopulation):
			fatal = errVirtctlUnbound
			return nil
		}
		var events corev1.EventList
		v.ns.List(&events)
		for _, event := range events.Items {
			if slices.Contains([]types.UID{dv.UID, claim.UID}, event.InvolvedObject.UID) && (event.Reason == "ErrClaimNotValid" || event.Reason == "ProvisioningFailed") {
				fatal = fmt.Errorf("event %s: %s", event.Reason, event.Message)
				return nil
			}
		}
		return errors.New("the volume is not ready for an upload")
	})
	return fatal
}

func TestVirtctlCalls(t *testing.T) {
	t.Parallel()
	disk := rig.Disk(41, 4*rig.MiB)
	image := rig.Convert(t, disk, "qcow2", "-c")
	waiting := func(options ...rig.Option) func(*rig.Namespace) {
		return func(ns *rig.Namespace) { uploadTarget(ns, options...) }
	}
	bareClaim := func(options ...rig.Option) func(*rig.Namespace) {
		return func(ns *rig.Namespace) { ns.Create(rig.Claim("v", options...)) }
	}
	// Annotating a claim in the moment of its creation would race with Kubernetes' binder.
	boundClaim := func(ns *rig.Namespace) {
		bareClaim(rig.Block)(ns)
		ns.AwaitBound("v")
	}
	late, bindNow := rig.Class(rig.LateClass), rig.Annotate(virtctlBindNow, "")
	for name, tc := range map[string]struct {
		before  func(*rig.Namespace)
		command virtctl
		want    error
	}{
		"dv":                              {},
		"dv --force-bind":                 {command: virtctl{forceBind: true, class: rig.LateClass}},
		"dv, late":                        {command: virtctl{class: rig.LateClass}, want: errVirtctlUnbound},
		"dv, run again":                   {before: waiting(rig.Block)},
		"dv, run again, direct":           {before: waiting(rig.Block, rig.Direct)},
		"dv --no-create":                  {before: waiting(rig.Block), command: virtctl{noCreate: true}},
		"dv --no-create --force-bind":     {before: waiting(rig.Block, late, bindNow), command: virtctl{noCreate: true, forceBind: true}},
		"dv --no-create, absent":          {command: virtctl{noCreate: true}, want: errVirtctlAbsent},
		"pvc":                             {command: virtctl{pvcMode: true}},
		"pvc --force-bind":                {command: virtctl{pvcMode: true, forceBind: true, class: rig.LateClass}},
		"pvc, some other claim":           {before: bareClaim(late), command: virtctl{pvcMode: true}, want: errVirtctlNoTarget},
		"pvc --no-create":                 {before: boundClaim, command: virtctl{pvcMode: true, noCreate: true}},
		"pvc --no-create --force-bind":    {before: bareClaim(rig.Block, late, bindNow), command: virtctl{pvcMode: true, noCreate: true, forceBind: true}},
		"pvc --no-create, a DataVolume's": {before: waiting(rig.Block), command: virtctl{pvcMode: true, noCreate: true}},
	} {
		inParallel(t, name, func(t *testing.T, ns *rig.Namespace) {
			if tc.before != nil {
				tc.before(ns)
			}
			tc.command.ns = ns
			if err := tc.command.upload(image); !errors.Is(err, tc.want) {
				t.Fatalf("got %v, want %v", err, tc.want)
			}
			if tc.want != nil {
				return
			}
			ns.AwaitBound("v")
			if err := tc.command.upload(image); !errors.Is(err, errVirtctlPopulated) {
				t.Errorf("a second run gives %v", err)
			}
			ns.Holds("v", disk)
			ns.NoLitter()
		})
	}
}
