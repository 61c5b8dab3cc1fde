package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FromCache starts a watch from the API server's cache. Without a resource
// version, a watch on a quiet kind times out on the cluster's etcd 3.4.
func FromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// History records every version of the namespace's objects of one kind from
// now on, as in History[*corev1.Pod](ns, &corev1.PodList{}). The function that
// it returns gives those so far.
func History[T client.Object](ns *Namespace, kind client.ObjectList) func() []T {
	ns.T.Helper()
	watch, err := ns.Client.Watch(ctx, kind, FromCache(), client.InNamespace(ns.Name))
	Must(ns.T, err)
	ns.T.Cleanup(watch.Stop)
	var (
		mutex    sync.Mutex
		versions []T
	)
	go func() {
		for event := range watch.ResultChan() {
			if object, ok := event.Object.(T); ok {
				mutex.Lock()
				versions = append(versions, object)
				mutex.Unlock()
			}
		}
	}()
	return func() []T {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(versions)
	}
}

// Distinct counts the objects that versions are of.
func Distinct[T client.Object](versions []T) int {
	uids := map[any]bool{}
	for _, version := range versions {
		uids[version.GetUID()] = true
	}
	return len(uids)
}

// Idle waits for the given time, and returns an error if Decant's server wrote
// anything to the API meanwhile but its lease. Access reviews store nothing, and do not count.
func Idle(span time.Duration) error {
	path := filepath.Join(stateDir(), "log", "audit.log")
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	time.Sleep(span)
	log, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var writes []string
	for line := range bytes.Lines(log[min(before.Size(), int64(len(log))):]) {
		var entry struct {
			Verb, RequestURI string
			ObjectRef        struct{ Resource string }
		}
		if json.Unmarshal(line, &entry) == nil && !slices.Contains([]string{"leases", "subjectaccessreviews", "tokenreviews"}, entry.ObjectRef.Resource) {
			writes = append(writes, entry.Verb+" "+entry.RequestURI)
		}
	}
	if len(writes) > 0 {
		return fmt.Errorf("%d writes in an idle %v, the last of them %q", len(writes), span, last(writes, 10))
	}
	return nil
}
