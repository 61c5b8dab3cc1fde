package rig

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Namespace is a test's own namespace, and the client that acts in it.
type Namespace struct {
	*Cluster
	T    testing.TB
	Name string
}

var namespaces atomic.Int64

// NewNamespace makes a namespace under the restricted pod security level. When
// the test ends it is deleted, and first described in the log if the test failed.
func NewNamespace(t testing.TB) *Namespace {
	t.Helper()
	ns := &Namespace{Cluster: Connect(t), T: t, Name: fmt.Sprintf("%s-%d", run, namespaces.Add(1))}
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: ns.Name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	Must(t, ns.Client.Create(ctx, object))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(ns.Describe())
		}
		Must(t, client.IgnoreNotFound(ns.Client.Delete(ctx, object)))
	})
	ns.Await("default", &corev1.ServiceAccount{}, func() error { return nil })
	return ns
}

// For returns the namespace for use in a subtest.
func (ns *Namespace) For(t testing.TB) *Namespace {
	return &Namespace{Cluster: ns.Cluster, T: t, Name: ns.Name}
}

// As returns the namespace as another user sees it.
func (ns *Namespace) As(user string, groups ...string) *Namespace {
	ns.T.Helper()
	config := rest.CopyConfig(ns.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	cluster, err := connect(config)
	Must(ns.T, err)
	return &Namespace{Cluster: cluster, T: ns.T, Name: ns.Name}
}

// Grant gives a user a ClusterRole, such as "edit", in this namespace. The API
// server's authorizer may take a moment to notice.
func (ns *Namespace) Grant(user, clusterRole string) {
	ns.T.Helper()
	ns.Create(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "grant-"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	})
}

// TryCreate creates an object in this namespace, and returns the API's answer.
func (ns *Namespace) TryCreate(object client.Object, options ...client.CreateOption) error {
	object.SetNamespace(ns.Name)
	return ns.Client.Create(ctx, object, options...)
}

// Create creates objects in this namespace, and fills them in from the replies.
func (ns *Namespace) Create(objects ...client.Object) {
	ns.T.Helper()
	for _, object := range objects {
		Must(ns.T, ns.TryCreate(object))
	}
}

// CreateGlobal creates an object that has no namespace, and deletes it when the test ends.
func (ns *Namespace) CreateGlobal(object client.Object) {
	ns.T.Helper()
	Must(ns.T, ns.Client.Create(ctx, object))
	ns.T.Cleanup(func() { Must(ns.T, client.IgnoreNotFound(ns.Client.Delete(ctx, object))) })
}

// TryGet reads the named object into object, and returns the API's answer.
func (ns *Namespace) TryGet(name string, object client.Object) error {
	return ns.Client.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: name}, object)
}

// Get reads the named object into object.
func (ns *Namespace) Get(name string, object client.Object) {
	ns.T.Helper()
	Must(ns.T, ns.TryGet(name, object))
}

// List reads this namespace's objects into list.
func (ns *Namespace) List(list client.ObjectList, options ...client.ListOption) {
	ns.T.Helper()
	Must(ns.T, ns.Client.List(ctx, list, append(options, client.InNamespace(ns.Name))...))
}

// Update reads object afresh, applies change and writes it, until nobody else got in between.
func (ns *Namespace) Update(object client.Object, change func()) {
	ns.T.Helper()
	Must(ns.T, update(ns.Client, object, change))
}

func update(c client.Client, object client.Object, change func()) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return c.Update(ctx, object)
	})
}

// Delete deletes an object that was created or read before, and does not wait.
func (ns *Namespace) Delete(object client.Object, options ...client.DeleteOption) {
	ns.T.Helper()
	Must(ns.T, client.IgnoreNotFound(ns.Client.Delete(ctx, object, options...)))
}

// Await reads the named object into object until it exists and check returns nil.
func (ns *Namespace) Await(name string, object client.Object, check func() error) {
	ns.T.Helper()
	Eventually(ns.T, func() error {
		if err := ns.TryGet(name, object); err != nil {
			return err
		}
		return check()
	})
}

// AwaitGone waits until an object that was created or read before is gone. A later one of its name does not count.
func (ns *Namespace) AwaitGone(object client.Object) {
	ns.T.Helper()
	now, _ := object.DeepCopyObject().(client.Object)
	Eventually(ns.T, func() error {
		err := ns.Client.Get(ctx, client.ObjectKeyFromObject(object), now)
		if apierrors.IsNotFound(err) || err == nil && now.GetUID() != object.GetUID() {
			return nil
		} else if err != nil {
			return err
		}
		return fmt.Errorf("%T %s is still there, with finalizers %q", object, object.GetName(), now.GetFinalizers())
	})
}

// AwaitEvent waits for an event with the given reason on the named object, and returns its message.
func (ns *Namespace) AwaitEvent(name, reason string) (message string) {
	ns.T.Helper()
	Eventually(ns.T, func() error {
		var events corev1.EventList
		ns.List(&events, client.MatchingFields{"involvedObject.name": name, "reason": reason})
		if len(events.Items) == 0 {
			return fmt.Errorf("%s has no event %s", name, reason)
		}
		message = events.Items[0].Message
		return nil
	})
	return message
}

// Secret returns a Secret to create.
func Secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
}

// ConfigMap returns a ConfigMap to create.
func ConfigMap(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
}

// Says returns an error unless text holds every one of parts, in any case.
func Says(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			return fmt.Errorf("%q does not say %q", text, part)
		}
	}
	return nil
}
