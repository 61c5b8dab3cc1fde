package rig

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
)

// Pod returns a pod to create, which runs a busybox script as uid 107, like a
// VM's. A filesystem is at /volume, and $DISK is its disk.img or the device.
func Pod(name, claim string, mode corev1.PersistentVolumeMode, script string) *corev1.Pod {
	container := corev1.Container{
		Name: "main", Image: Busybox, Command: []string{"sh", "-ec", script},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	if mode == corev1.PersistentVolumeBlock {
		container.VolumeDevices = []corev1.VolumeDevice{{Name: "volume", DevicePath: "/dev/volume"}}
		container.Env = []corev1.EnvVar{{Name: "DISK", Value: "/dev/volume"}}
	} else {
		container.VolumeMounts = []corev1.VolumeMount{{Name: "volume", MountPath: "/volume"}}
		container.Env = []corev1.EnvVar{{Name: "DISK", Value: "/volume/disk.img"}}
	}
	qemu := new(int64(107))
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)),
		EnableServiceLinks: new(false), AutomountServiceAccountToken: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: qemu, RunAsGroup: qemu, FSGroup: qemu,
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{container},
		Volumes: []corev1.Volume{{Name: "volume", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}}},
	}}
}

// StartPod creates a Pod on the named claim, once that exists, and does not wait for it to run.
func (ns *Namespace) StartPod(claim, script string) *corev1.Pod {
	ns.T.Helper()
	pod := Pod("", claim, *ns.Claim(claim).Spec.VolumeMode, script)
	pod.GenerateName = "user-"
	ns.Create(pod)
	return pod
}

// AwaitPod waits until the pod is in the given phase.
func (ns *Namespace) AwaitPod(pod *corev1.Pod, phase corev1.PodPhase) {
	ns.T.Helper()
	ns.Await(pod.Name, pod, func() error {
		switch pod.Status.Phase {
		case phase:
			return nil
		case corev1.PodFailed:
			return hopeless{fmt.Errorf("pod %s failed: %s", pod.Name, ns.log(pod))}
		default:
			return fmt.Errorf("pod %s is %s, not %s", pod.Name, pod.Status.Phase, phase)
		}
	})
}

// Output waits until the pod has succeeded, removes it, and returns what it printed.
func (ns *Namespace) Output(pod *corev1.Pod) string {
	ns.T.Helper()
	ns.AwaitPod(pod, corev1.PodSucceeded)
	text := ns.log(pod)
	ns.Delete(pod)
	ns.AwaitGone(pod)
	return text
}

// RunPod runs a script in a Pod on the named claim, and returns what it printed.
func (ns *Namespace) RunPod(claim, script string) string {
	ns.T.Helper()
	return ns.Output(ns.StartPod(claim, script))
}

// Workers returns the namespace's worker pods.
func (ns *Namespace) Workers() []corev1.Pod {
	ns.T.Helper()
	var pods corev1.PodList
	ns.List(&pods, client.HasLabels{names.WorkerKind})
	return pods.Items
}

// AwaitWorker returns a worker pod, once one is in the given phase.
func (ns *Namespace) AwaitWorker(phase corev1.PodPhase) (worker *corev1.Pod) {
	ns.T.Helper()
	Eventually(ns.T, func() error {
		for _, pod := range ns.Workers() {
			if pod.Status.Phase == phase && pod.DeletionTimestamp == nil {
				worker = &pod
				return nil
			}
		}
		return fmt.Errorf("no worker is %s", phase)
	})
	return worker
}
