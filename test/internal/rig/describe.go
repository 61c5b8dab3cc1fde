package rig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

// Describe tells what is in the namespace, and what Decant's server logged about it.
func (ns *Namespace) Describe() string {
	var (
		out     strings.Builder
		volumes cdiv1.DataVolumeList
		claims  corev1.PersistentVolumeClaimList
		pods    corev1.PodList
		events  corev1.EventList
		servers corev1.PodList
	)
	here := client.InNamespace(ns.Name)
	fmt.Fprintf(&out, "namespace %s:\n", ns.Name)
	if err := errors.Join(
		ns.Client.List(ctx, &volumes, here), ns.Client.List(ctx, &claims, here), ns.Client.List(ctx, &pods, here),
		ns.Client.List(ctx, &events, here), ns.Client.List(ctx, &servers, client.InNamespace(InstallNamespace)),
	); err != nil {
		fmt.Fprintln(&out, err)
	}
	for _, dv := range last(volumes.Items, 10) {
		fmt.Fprintln(&out, Summary(&dv))
	}
	for _, claim := range last(claims.Items, 10) {
		fmt.Fprintf(&out, "claim %s is %s on %q, deleted %t, %v\n", claim.Name, claim.Status.Phase, claim.Spec.VolumeName, claim.DeletionTimestamp != nil, claim.Annotations)
	}
	for _, pod := range last(pods.Items, 10) {
		fmt.Fprintf(&out, "pod %s is %s, deleted %t\n", pod.Name, pod.Status.Phase, pod.DeletionTimestamp != nil)
		for _, line := range last(slices.Collect(strings.Lines(ns.log(&pod))), 5) {
			fmt.Fprint(&out, "  ", line)
		}
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, event := range last(events.Items, 12) {
		fmt.Fprintf(&out, "event on %s %.30s: %s: %s\n", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Reason, event.Message)
	}
	for _, server := range servers.Items {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(ns.log(&server))), func(line string) bool {
			return !strings.Contains(line, ns.Name+`"`) && !strings.Contains(line, ns.Name+"/") && !strings.Contains(line, ns.Name+" ")
		})
		for _, line := range last(lines, 5) {
			fmt.Fprint(&out, "server: ", line)
		}
	}
	return out.String()
}

func last[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

// log returns what a pod's first container wrote, or why that cannot be read.
func (c *Cluster) log(pod *corev1.Pod) string {
	text, err := c.Clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name}).DoRaw(ctx)
	if err != nil {
		return err.Error() + "\n"
	}
	return string(text)
}
