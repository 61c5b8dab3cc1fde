package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recordHistory follows every claim and volume. The function that it returns
// gives all of their changes so far, in the order in which etcd made them.
func (c cluster) recordHistory() func() []watch.Event {
	// The watches run from the creation of these markers to their deletion.
	oneByte := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1")}
	markers := []client.Object{
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "marker-"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("no-claims"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: oneByte},
		}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: "marker-"}, Spec: corev1.PersistentVolumeSpec{
			StorageClassName: "no-volumes", AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: oneByte,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "marker", VolumeHandle: "marker"}},
		}},
	}
	c.create(markers...)
	parts := make(chan []watch.Event, len(markers))
	for i, list := range []client.ObjectList{&corev1.PersistentVolumeClaimList{}, &corev1.PersistentVolumeList{}} {
		watcher, err := c.Client.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: markers[0].GetResourceVersion()}})
		c.must(err)
		c.Cleanup(watcher.Stop)
		go func() { parts <- until(watcher, markers[i].GetUID()) }()
	}
	return func() (events []watch.Event) {
		for _, marker := range markers {
			c.must(c.Client.Delete(ctx, marker))
		}
		for range markers {
			part := <-parts
			if part == nil {
				c.Fatal("a watch ended early")
			}
			events = append(events, part...)
		}
		slices.SortFunc(events, func(a, b watch.Event) int { return cmp.Compare(revision(a), revision(b)) })
		return events
	}
}

func until(watcher watch.Interface, marker types.UID) (events []watch.Event) {
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(client.Object)
		if !ok {
			return nil
		}
		if object.GetUID() != marker {
			events = append(events, event)
		} else if object.GetDeletionTimestamp() != nil {
			return events
		}
	}
	return nil
}

func revision(event watch.Event) int {
	object, _ := event.Object.(client.Object)
	number, _ := strconv.Atoi(object.GetResourceVersion()) // One etcd numbers the changes of all kinds.
	return number
}

// firstDanger replays a history, and returns the first state in which
// Kubernetes could have reclaimed a volume or given it to another claim. It
// does not matter whether the PV controller was quick enough to do so.
func firstDanger(history []watch.Event) error {
	claims, volumes := map[types.UID]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}
	for _, event := range history {
		switch object := event.Object.(type) {
		case *corev1.PersistentVolumeClaim:
			if claims[object.UID] = object; event.Type == watch.Deleted {
				delete(claims, object.UID)
			}
		case *corev1.PersistentVolume:
			// Volumes from before the history are left out, since their claims are.
			if event.Type == watch.Added || volumes[object.Name] != nil {
				volumes[object.Name] = object
			}
		}
		for _, volume := range volumes {
			if why := danger(volume, claims); why != "" {
				return fmt.Errorf("at revision %d, volume %s %s", revision(event), volume.Name, why)
			}
		}
	}
	return nil
}

func danger(volume *corev1.PersistentVolume, claims map[types.UID]*corev1.PersistentVolumeClaim) string {
	ref := volume.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		return "is reserved for no claim's UID"
	}
	claim := claims[ref.UID]
	switch {
	case claim != nil && claim.Spec.VolumeName != "" && claim.Spec.VolumeName != volume.Name:
		return "points at a claim that is bound elsewhere"
	case volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
		return ""
	case claim == nil || claim.DeletionTimestamp != nil:
		return "has policy Delete and no claim"
	case volume.Status.Phase == corev1.VolumeReleased:
		return "is released under policy Delete"
	}
	return ""
}

func TestFirstDangerSeesAMoment(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "first"}}
	next := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "second"}}
	volume := func(kind watch.EventType, claim types.UID) watch.Event {
		return watch.Event{Type: kind, Object: &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
			ClaimRef: &corev1.ObjectReference{UID: claim}, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
		}}}
	}
	start := []watch.Event{{Type: watch.Added, Object: claim}, {Type: watch.Added, Object: next}, volume(watch.Added, "first")}
	drop, repoint := watch.Event{Type: watch.Deleted, Object: claim}, volume(watch.Modified, "second")
	if err := firstDanger(slices.Concat(start, []watch.Event{repoint, drop})); err != nil {
		t.Error("repoint, then delete:", err)
	}
	if firstDanger(slices.Concat(start, []watch.Event{drop, repoint})) == nil {
		t.Error("delete, then repoint passes for safe")
	}
	if firstDanger(slices.Concat(start, []watch.Event{volume(watch.Modified, ""), repoint})) == nil {
		t.Error("a claimRef without UID passes for safe")
	}
}
