package integration

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/sim"
)

// limit is how many workers the queue lets run.
const limit = 2

// namespacesTakeTurns has a latecomer queue behind a crowd, under a limit of two workers.
func namespacesTakeTurns(c cluster) {
	c.AddNode(c, "node", 100)
	c.limit("max-workers", fmt.Sprint(limit))
	_, stop := c.startController()
	crowd := c.Namespace(c)
	var all []*cdiv1.DataVolume
	for i := range 3 * limit {
		all = append(all, sim.Import(crowd, fmt.Sprint("disk-", i), sim.SharedClass, sim.SlowURL))
		c.create(all[i])
		if i < limit {
			c.running(i + 1)
		} else {
			c.says(all[i], "queued")
		}
	}
	late := sim.Import(c.Namespace(c), "late", sim.SharedClass, sim.SlowURL)
	c.create(late)
	c.says(late, "queued")

	c.Finish(c, &c.running(limit)[0])
	if workers := c.running(limit); workers[0].Namespace == workers[1].Namespace {
		c.Errorf("the free place went to %s, which holds the other one", workers[0].Namespace)
	}

	// A new leader counts the workers that it finds.
	stop()
	c.startController()
	for left := len(all); left > 0; left-- {
		c.Finish(c, &c.running(min(left, limit))[0])
	}
	for _, dv := range append(all, late) {
		c.succeeds(dv, sim.SlowURL)
	}
}

// running waits until want workers run and are not about to end. There may never be more than limit.
func (c cluster) running(want int) (workers []corev1.Pod) {
	c.Helper()
	c.eventually(func() error {
		var pods corev1.PodList
		c.must(c.Client.List(ctx, &pods, client.HasLabels{names.WorkerKind}))
		unfinished := 0
		workers = nil
		for _, pod := range pods.Items {
			if pod.Status.Phase != corev1.PodSucceeded {
				unfinished++
			}
			if pod.Status.Phase == corev1.PodRunning && !sim.Finishing(&pod) {
				workers = append(workers, pod)
			}
		}
		if unfinished > limit {
			c.Fatalf("%d workers at once, under a limit of %d", unfinished, limit)
		}
		if len(workers) != want {
			return fmt.Errorf("%d workers run, want %d", len(workers), want)
		}
		return nil
	})
	return workers
}
