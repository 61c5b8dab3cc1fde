package datavolume

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/sizing"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/pkg/controller/internal/hold"
	"github.com/decant-project/decant/pkg/controller/internal/index"
	"github.com/decant-project/decant/pkg/controller/internal/origin"
	"github.com/decant-project/decant/pkg/controller/internal/workerpod"
	"github.com/decant-project/decant/pkg/worker"
)

// measurePause is the time after a failed measurement, before the next.
const measurePause = time.Minute

// cloneRequest returns the request of a claim that can hold the source, or why there is none yet.
func (p *plan) cloneRequest() (int64, *hold.Hold) {
	if p.unauthorized != nil {
		return 0, p.unauthorized
	}
	source := p.source
	if why := source.Unreadable(p.now); why != nil {
		return 0, why
	}
	target := origin.Target{
		Block: origin.IsBlock(p.draft), Archive: p.volume.Spec.ContentType == cdiv1.DataVolumeArchive, Asked: p.asked(), Overhead: p.overhead(),
	}
	isDisk := !source.IsSnapshot() && source.Claim.Annotations[names.ContentType] == string(cdiv1.DataVolumeKubeVirt)
	// A device needs room for disk.img alone, which KubeVirt may have grown since it was written.
	if target.Block && !source.IsSnapshot() && !source.Block() && source.ContentType() == cdiv1.DataVolumeKubeVirt &&
		target.Asked < source.Request() && (isDisk || target.Asked > 0) {
		var why *hold.Hold
		if target.Disk, why = p.diskSize(); why != nil {
			return 0, why
		}
	}
	// A snapshot cannot be measured without being restored, so its disk is taken to be what its claim was sized for.
	if target.Block && source.IsSnapshot() && !source.Block() && source.Request() > 0 && target.Asked > 0 {
		class := p.className()
		if source.Claim != nil {
			class = ptr.Deref(source.Claim.Spec.StorageClassName, "")
		}
		target.Disk = sizing.Disk(source.Request(), p.settings.Overhead(class))
	}
	switch target.Request = p.requestFor(target.Asked); {
	case target.Asked > 0:
	case source.Request() == 0:
		return 0, hold.CloneUnsized(source.String())
	case !target.Block && !source.Block() && (isDisk || source.IsSnapshot()):
		// The source's size has its overhead in it already.
		target.Asked = source.Request()
		if source.IsSnapshot() {
			target.Asked = cmp.Or(source.Capacity(), source.Request())
		}
		target.Request = max(target.Asked, p.minimum.Value())
	default:
		target.Asked = cmp.Or(target.Disk, source.Capacity(), source.Request())
		target.Request = p.requestFor(target.Asked)
	}
	return target.Request, source.Misfit(target)
}

// diskSize returns the size of the source's disk.img, which takes a pod to find out.
func (p *plan) diskSize() (int64, *hold.Hold) {
	source := p.source.Claim
	// The capacity is part of the key, since a disk grows with its claim.
	key := string(source.UID) + "/" + source.Status.Capacity.Storage().String() + "/"
	if text, ok := strings.CutPrefix(p.volume.Annotations[names.SourceDiskSize], key); ok {
		if size, err := strconv.ParseInt(text, 10, 64); err == nil && size > 0 {
			return size, nil
		}
	}
	pod, why := p.measurer(), hold.Measuring(p.source.String())
	result := workerpod.Ended(pod)
	switch {
	case pod == nil && p.settings.Uninstalling:
		why.Message = hold.Uninstalling().Message
	case pod == nil:
		p.measure = &workerpod.Spec{
			Kind: worker.Measure, Claim: source, PriorityClass: p.volume.Spec.PriorityClassName, Annotations: p.volume.Annotations,
			For: workerpod.Client{NamespacedName: client.ObjectKeyFromObject(p.volume), Owner: p.ownerReference()},
		}
	case !workerpod.Mounts(pod, source):
	case result == nil:
		p.keepsMeasurer = true
		if stuck := workerpod.Stuck(pod, p.warning); stuck != nil {
			why.Message, why.Warning, p.keepsMeasurer = stuck.Message, stuck.Warning, !workerpod.Outdated(pod, p.settings)
		}
	case result.Failure == nil && result.VirtualSize > 0:
		p.annotate(names.SourceDiskSize, key+strconv.FormatInt(result.VirtualSize, 10))
		return result.VirtualSize, nil
	default:
		retry := workerpod.EndedAt(pod).Add(measurePause)
		p.keepsMeasurer, p.recheck = p.now.Before(retry), max(retry.Sub(p.now), 0)
		why = hold.Unmeasurable(p.source.String(), cmp.Or(result.Failure, &worker.Failure{Message: "disk.img is empty"}).Message)
	}
	return 0, why
}

func (r *reconciler) measurers(ctx context.Context, key types.NamespacedName) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := r.client.List(ctx, &pods, client.MatchingFields{index.HelperOf: key.String()})
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !measures(&pod) }), err
}

func measures(pod client.Object) bool {
	return pod.GetLabels()[names.WorkerKind] == string(worker.Measure)
}

func (w *world) measurer() *corev1.Pod {
	for i := range w.measurers {
		if pod := &w.measurers[i]; pod.Name == names.WorkerPod(worker.Measure, string(w.volume.UID)) && pod.Namespace == w.source.Grant.Source.Namespace {
			return pod
		}
	}
	return nil
}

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
