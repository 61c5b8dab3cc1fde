package keeper

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
)

const (
	// BundleName is the ConfigMap, in the install namespace, from which upload clients learn whom to trust.
	BundleName = "cdi-uploadproxy-signer-bundle"
	// BundleKey is the entry of that ConfigMap.
	BundleKey = "ca-bundle.crt"
)

// consumer is an object that tells kube-apiserver how to trust Decant.
type consumer struct {
	kind     schema.GroupVersionKind
	resource string
	name     string
	set      func(object map[string]any, caBundle string) error
}

var (
	apiService = schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}

	consumers = []consumer{
		{apiService, "apiservices", "v1beta1.upload.cdi.kubevirt.io", setOnAPIService},
		{apiService, "apiservices", "v1beta1.subresources.cdi.kubevirt.io", setOnAPIService},
		{admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), "mutatingwebhookconfigurations", "decant", setOnWebhooks},
		{admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"), "validatingwebhookconfigurations", "decant", setOnWebhooks},
	}
)

func setOnAPIService(object map[string]any, caBundle string) error {
	return unstructured.SetNestedField(object, caBundle, "spec", "caBundle")
}

func setOnWebhooks(object map[string]any, caBundle string) error {
	webhooks, _ := object["webhooks"].([]any)
	for _, entry := range webhooks {
		if webhook, ok := entry.(map[string]any); ok {
			if err := unstructured.SetNestedField(webhook, caBundle, "clientConfig", "caBundle"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Keeper) publish(ctx context.Context, bundle []byte) error {
	errs := []error{k.publishForUploads(ctx, bundle)}
	for _, c := range consumers {
		if err := k.publishTo(ctx, c, bundle); err != nil {
			errs = append(errs, fmt.Errorf("setting the caBundle of %s %s: %w", c.kind.Kind, c.name, err))
		}
	}
	return errors.Join(errs...)
}

// publishTo skips an absent consumer: its watch tells when it appears.
func (k *Keeper) publishTo(ctx context.Context, c consumer, bundle []byte) error {
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(c.kind)
	if err := k.client.Get(ctx, client.ObjectKey{Name: c.name}, stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	wanted := stored.DeepCopy()
	if err := c.set(wanted.Object, base64.StdEncoding.EncodeToString(bundle)); err != nil {
		return err
	}
	if reflect.DeepEqual(wanted, stored) {
		return nil
	}
	return client.IgnoreNotFound(k.client.Patch(ctx, wanted, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})))
}

func (k *Keeper) publishForUploads(ctx context.Context, bundle []byte) error {
	if k.options.UploadCA != nil {
		bundle = slices.Concat(bundle, k.options.UploadCA())
	}
	wanted := map[string]string{BundleKey: string(bundle)}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: k.options.Namespace, Name: BundleName}}
	switch err := k.client.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case apierrors.IsNotFound(err):
		stored.Labels, stored.Data = names.AppLabels(), wanted
		return k.client.Create(ctx, stored)
	case err != nil || stored.Data[BundleKey] == wanted[BundleKey]:
		return err
	}
	stored.Data = wanted
	return k.client.Update(ctx, stored)
}
