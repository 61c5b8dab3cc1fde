// Package change makes a reconciler's writes: each names the exact object that
// was seen, and none is made if nothing differs.
package change

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// ErrStale means that a plan rests on an object that has changed since. The
// change is on its way through a watch.
var ErrStale = errors.New("the cache is behind")

// IsStale reports whether err only says that the cache was behind, or is about to be because a namespace is going away.
func IsStale(err error) bool {
	return errors.Is(err, ErrStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Backoff paces the retries of a reconcile that fails.
func Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Minute)
}

// Outcome says what follows a reconcile. A stale view is no failure: the watch
// that corrects it comes first, and the timer is only a net below that.
func Outcome(recheck time.Duration, err error) (reconcile.Result, error) {
	switch {
	case IsStale(err):
		return reconcile.Result{RequeueAfter: 2 * time.Second}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// Patch writes the difference between before and after, provided that the
// stored object is still before. On success, after is what is stored.
func Patch(ctx context.Context, writer client.Writer, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return goneIsStale(writer.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// PatchStatus is Patch for the status subresource.
func PatchStatus(ctx context.Context, writer client.StatusClient, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return goneIsStale(writer.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// Delete removes this very object, and no later one of its name.
func Delete(ctx context.Context, writer client.Writer, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := writer.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Confirm returns ErrStale unless the API server still holds each object just as it was seen.
func Confirm(ctx context.Context, live client.Reader, objects ...client.Object) error {
	for _, seen := range objects {
		stored := reflect.New(reflect.TypeOf(seen).Elem()).Interface().(client.Object)
		if err := live.Get(ctx, client.ObjectKeyFromObject(seen), stored); err != nil {
			return goneIsStale(err)
		}
		if stored.GetResourceVersion() != seen.GetResourceVersion() {
			return fmt.Errorf("%w on %s", ErrStale, seen.GetName())
		}
	}
	return nil
}

func goneIsStale(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	return err
}

// Echoes remembers the versions that a reconciler has itself replaced, so that it
// does not act on one again while its write travels back to the cache.
type Echoes struct {
	replaced sync.Map
}

// Wrote notes that before has been written over, if it has.
func (e *Echoes) Wrote(before, after client.Object) {
	if before.GetResourceVersion() == after.GetResourceVersion() {
		return
	}
	stored, _ := e.replaced.Load(client.ObjectKeyFromObject(before))
	versions, _ := stored.([]string)
	e.replaced.Store(client.ObjectKeyFromObject(before), append(versions, before.GetResourceVersion()))
}

// Awaited reports whether the cache shows a version of the object that has been written over. It is nil if it is gone.
func Awaited[T any, P interface {
	*T
	client.Object
}](e *Echoes, key types.NamespacedName, object P) bool {
	stored, _ := e.replaced.Load(key)
	if versions, _ := stored.([]string); object != nil && slices.Contains(versions, object.GetResourceVersion()) {
		return true
	}
	e.replaced.Delete(key)
	return false
}

// Text fits a message that quotes others into a condition or an event: one line, printable, of bounded length.
func Text(message string) string {
	const longest = 1000 // An event's note holds 1024 bytes.
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
