package integration

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/testing/long"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/sim"
)

// consume starts a pod on a node that needs a DataVolume's claim, as a VM's does.
func (c cluster) consume(dv *cdiv1.DataVolume, node string) *corev1.Pod {
	c.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: dv.Namespace, GenerateName: "consumer-"}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelHostname: node},
		Containers:   []corev1.Container{{Name: "main", Image: "consumer"}},
		Volumes: []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.claimOf(dv).Name},
		}}},
	}}
	c.create(pod)
	return pod
}

// succeedsOn checks that a DataVolume's data ends up on node, and that its consumer can follow.
func (c cluster) succeedsOn(dv *cdiv1.DataVolume, consumer *corev1.Pod, node string) {
	c.Helper()
	volume := c.succeeds(dv, image)
	if got := volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]; got != node {
		c.Errorf("the volume is on %s, want %s", got, node)
	}
	c.await(consumer, func() bool { return consumer.Spec.NodeName == node })
	c.must(c.Client.Delete(ctx, consumer))
	c.gone(consumer)
}

// localGolden returns a finished import whose volume only node can reach.
func (c cluster) localGolden(node string) *cdiv1.DataVolume {
	c.Helper()
	dv := sim.Import(c.Namespace(c), "golden", sim.LocalClass, image)
	c.create(dv)
	c.await(dv, func() bool { return dv.Status.Phase == cdiv1.PendingPopulation })
	c.succeedsOn(dv, c.consume(dv, node), node)
	return dv
}

// workerNodes notes the node of each worker from now on, by the worker's kind.
func (c cluster) workerNodes() *sync.Map {
	watcher, err := c.Client.Watch(ctx, &corev1.PodList{}, client.HasLabels{names.WorkerKind}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	c.must(err)
	c.Cleanup(watcher.Stop)
	nodes := &sync.Map{}
	go func() {
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
				nodes.Store(pod.Labels[names.WorkerKind], pod.Spec.NodeName)
			}
		}
	}()
	return nodes
}

func workFollowsSelectedNode(c cluster) {
	for _, node := range []string{"east", "middle", "west"} {
		c.AddNode(c, node, 10)
	}
	c.startController()
	nodes := c.workerNodes()
	source := c.localGolden("east")
	clone := c.cloneOf(source, cdiv1.CloneStrategyHostAssisted)
	c.create(clone)
	c.succeedsOn(clone, c.consume(clone, "west"), "west")
	for kind, want := range map[string]string{"import": "east", "send": "east", "receive": "west"} {
		if got, _ := nodes.Load(kind); got != want {
			c.Errorf("the %s worker ran on %v, want %s", kind, got, want)
		}
	}

	restored := c.cloneOf(source, cdiv1.CloneStrategySnapshot)
	c.create(restored)
	c.succeedsOn(restored, c.consume(restored, "middle"), "middle")
	c.noLitter(source.Namespace, clone.Namespace, restored.Namespace)
}

// halfACopyGivesWay has a copy whose sender has no node, and room for one pair of workers.
func halfACopyGivesWay(c cluster) {
	long.Only(c) // The pair waits 20 s for a node, and pauses before its next try.
	closed := c.AddNode(c, "closed", 10)
	c.AddNode(c, "open", 10)
	c.limit("max-copies", "1")
	c.startController()
	stranded := c.cloneOf(c.localGolden("closed"), cdiv1.CloneStrategyHostAssisted)
	fine := c.cloneOf(c.localGolden("open"), cdiv1.CloneStrategyHostAssisted)
	c.patch(closed, func() { closed.Spec.Unschedulable = true })

	c.create(stranded)
	consumer := c.consume(stranded, "open")
	c.says(stranded, "unschedulable")
	c.create(fine)
	c.succeedsOn(fine, c.consume(fine, "open"), "open")
	c.eventually(func() error {
		var receivers corev1.PodList
		err := c.Client.List(ctx, &receivers, client.InNamespace(stranded.Namespace), client.HasLabels{names.WorkerKind})
		if len(receivers.Items) > 0 {
			return errors.New("a receiver waits on a node for a sender that has none")
		}
		return err
	})

	c.patch(closed, func() { closed.Spec.Unschedulable = false })
	c.succeedsOn(stranded, consumer, "open")
}

// says waits until one of a DataVolume's conditions holds text, in any case.
func (c cluster) says(dv *cdiv1.DataVolume, text string) {
	c.Helper()
	c.await(dv, func() bool { return strings.Contains(strings.ToLower(fmt.Sprint(dv.Status.Conditions)), text) })
}
