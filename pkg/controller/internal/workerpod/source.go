package workerpod

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/sizing"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/pkg/worker"
)

const (
	// nodeSpill is the most that a worker spills onto the node's temporary storage.
	nodeSpill = 2048 * sizing.MiB
	// spillMargin keeps the worker's own limit below the one that would get it evicted.
	spillMargin = 64 * sizing.MiB
)

// addSource describes an import. The kubelet mounts the user's Secrets, so the control plane never reads one.
func (b *builder) addSource() {
	proxy := b.Settings.Proxy
	source := &worker.Source{Proxy: worker.Proxy{HTTP: proxy.HTTP, HTTPS: proxy.HTTPS, NoProxy: proxy.NoProxy}, AllowLinkLocal: b.Settings.AllowLinkLocal}
	if proxy.CAConfigMap != "" {
		source.Proxy.CAFile = b.job.KeysDir + "/" + proxyCAFile
	}
	b.job.Source = source

	var secret, cas string
	switch from := b.Import; {
	case from.HTTP != nil:
		source.Origin, source.URL, secret, cas = worker.HTTP, from.HTTP.URL, from.HTTP.SecretRef, from.HTTP.CertConfigMap
		source.Headers, source.Checksum, source.Insecure = from.HTTP.ExtraHeaders, from.HTTP.Checksum, ptr.Deref(from.HTTP.InsecureSkipVerify, false)
		for i, name := range from.HTTP.SecretExtraHeaders {
			source.SecretHeaders = append(source.SecretHeaders, *b.mountSecret("headers-"+strconv.Itoa(i), name))
		}
	case from.S3 != nil:
		source.Origin, source.URL, secret, cas = worker.S3, from.S3.URL, from.S3.SecretRef, from.S3.CertConfigMap
	case from.GCS != nil:
		source.Origin, source.URL, secret = worker.GCS, from.GCS.URL, from.GCS.SecretRef
	case from.Registry != nil:
		source.Origin, source.URL = worker.Registry, ptr.Deref(from.Registry.URL, "")
		source.Architecture = ptr.Deref(from.Registry.Platform, cdiv1.PlatformOptions{}).Architecture
		if ptr.Deref(from.Registry.PullMethod, "") == cdiv1.RegistryPullNode {
			b.runInsideImage()
			return
		}
		secret, cas = ptr.Deref(from.Registry.SecretRef, ""), ptr.Deref(from.Registry.CertConfigMap, "")
		source.Insecure = slices.Contains(b.Settings.InsecureRegistries, registryHost(source.URL))
	}
	if secret != "" {
		source.Secret = b.mountSecret("credentials", secret)
	}
	if cas != "" {
		configMap := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: cas}}
		source.CAs = &worker.Mount{Name: cas, Dir: b.mount("cas", corev1.VolumeSource{ConfigMap: configMap}, true)}
	}
}

func (b *builder) mountSecret(volume, name string) *worker.Mount {
	return &worker.Mount{Name: name, Dir: b.mount(volume, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}, true)}
}

func registryHost(reference string) string {
	parsed, err := url.Parse(reference)
	if err != nil {
		return reference
	}
	return parsed.Host
}

// runInsideImage has the kubelet pull the containerDisk as the worker's own
// image. The static program is brought along by an init container.
func (b *builder) runInsideImage() {
	source := b.job.Source
	source.Origin = worker.Node
	dir := b.mount("bin", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, true)
	install := b.container("install", "install", dir)
	install.VolumeMounts = []corev1.VolumeMount{{Name: "bin", MountPath: dir}}
	b.pod.Spec.InitContainers = []corev1.Container{install}

	main := b.main()
	main.Image, main.Command = strings.TrimPrefix(source.URL, cdiv1.RegistrySchemeDocker+"://"), []string{dir + "/decant-worker"}
	// Left to Kubernetes, which pulls "latest" anew and takes other tags from the node.
	main.ImagePullPolicy = ""
	if source.Architecture != "" {
		b.pod.Spec.NodeSelector = labels.Merge(b.pod.Spec.NodeSelector, labels.Set{corev1.LabelArchStable: source.Architecture})
	}
}

func (b *builder) addSpill() {
	if b.Scratch == nil {
		limit := resource.NewQuantity(nodeSpill+spillMargin, resource.BinarySI)
		b.job.Spill = worker.Spill{Dir: b.mount("spill", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: limit}}, false), Limit: nodeSpill}
		return
	}
	template := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Labels: names.ClaimLabels()}, Spec: *b.Scratch}
	b.job.Spill = worker.Spill{
		Dir:   b.mount("spill", corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}, false),
		Limit: b.Scratch.Resources.Requests.Storage().Value(),
	}
}
