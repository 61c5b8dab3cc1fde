// Package claimusers knows which unfinished pods use a claim. It watches every
// pod in the cluster, and keeps little of each but its claims.
package claimusers

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const byClaim = "claim"

// User is a pod that has not finished and names a claim.
type User struct {
	Pod string
	// Writable is false if the pod can only read the claim.
	Writable bool
}

// Tracker answers from a watch that runs on the leader.
type Tracker struct {
	informer toolscache.SharedIndexInformer
}

// New adds a Tracker to the manager.
func New(mgr manager.Manager) (*Tracker, error) {
	config := rest.CopyConfig(mgr.GetConfig())
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := corev1client.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))
	pods := toolscache.NewListWatchFromClient(core.RESTClient(), "pods", metav1.NamespaceAll, unfinished)
	informer := toolscache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, toolscache.Indexers{byClaim: claimKeys})
	if err := informer.SetTransform(shrink); err != nil {
		return nil, err
	}
	return &Tracker{informer}, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		informer.RunWithContext(ctx)
		return nil
	}))
}

// Of returns the users of a claim, ordered by name.
func (t *Tracker) Of(ctx context.Context, claim types.NamespacedName) ([]User, error) {
	if !t.informer.HasSynced() && !toolscache.WaitForCacheSync(ctx.Done(), t.informer.HasSynced) {
		return nil, errors.New("the cluster's pods have not been listed yet")
	}
	pods, err := t.informer.GetIndexer().ByIndex(byClaim, claim.String())
	var users []User
	for _, item := range pods {
		pod := item.(*summary)
		users = append(users, User{Pod: pod.Name, Writable: pod.writable[claim.Name]})
	}
	slices.SortFunc(users, func(a, b User) int { return cmp.Compare(a.Pod, b.Pod) })
	return users, err
}

// Source enqueues what affected returns, whenever a claim gains or loses a user.
func (t *Tracker) Source(affected func(ctx context.Context, claim types.NamespacedName, user User) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		changed := func(item any) {
			if last, missed := item.(toolscache.DeletedFinalStateUnknown); missed {
				item = last.Obj
			}
			pod, ok := item.(*summary)
			if !ok {
				return
			}
			for claim, writable := range pod.writable {
				for _, request := range affected(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: claim}, User{Pod: pod.Name, Writable: writable}) {
					queue.Add(request)
				}
			}
		}
		_, err := t.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: changed, DeleteFunc: changed,
			UpdateFunc: func(before, after any) {
				// A pod's volumes never change, but a missed deletion looks like an update.
				if before.(*summary).UID != after.(*summary).UID {
					changed(before)
					changed(after)
				}
			},
		})
		return err
	})
}

// summary is all that is kept of a pod.
type summary struct {
	metav1.ObjectMeta
	// writable has an entry for each claim that the pod names.
	writable map[string]bool
}

func shrink(item any) (any, error) {
	pod, ok := item.(*corev1.Pod)
	if !ok {
		return item, nil
	}
	kept := &summary{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			if kept.writable == nil {
				kept.writable = map[string]bool{}
			}
			kept.writable[claim.ClaimName] = kept.writable[claim.ClaimName] || !claim.ReadOnly && !mountedReadOnly(pod, volume.Name)
		}
	}
	return kept, nil
}

// mountedReadOnly reports whether the pod mounts a volume, and only ever read-only.
func mountedReadOnly(pod *corev1.Pod, volume string) bool {
	mounted := false
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.ContainsFunc(container.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume }) {
			return false
		}
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume && !mount.ReadOnly {
				return false
			}
			mounted = mounted || mount.Name == volume
		}
	}
	return mounted
}

func claimKeys(item any) ([]string, error) {
	pod := item.(*summary)
	var keys []string
	for claim := range pod.writable {
		keys = append(keys, pod.Namespace+"/"+claim)
	}
	return keys, nil
}
