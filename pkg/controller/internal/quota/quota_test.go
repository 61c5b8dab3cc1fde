package quota

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestRoom(t *testing.T) {
	claim := corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}
	claim.Resources.Requests = corev1.ResourceList{"storage": resource.MustParse("1Gi")}
	for _, tc := range []struct {
		name       corev1.ResourceName
		hard, used string
		want       int64
	}{
		{"requests.storage", "3Gi", "1025Mi", 1},
		{"persistentvolumeclaims", "3", "1", 2},
		{"count/persistentvolumeclaims", "1", "5", 0},
		{"fast.storageclass.storage.k8s.io/requests.storage", "2Gi", "0", 2},
		{"slow.storageclass.storage.k8s.io/persistentvolumeclaims", "0", "0", 1<<63 - 1},
	} {
		quota := corev1.ResourceQuota{}
		quota.Spec.Hard, quota.Status.Used = corev1.ResourceList{tc.name: resource.MustParse(tc.hard)}, corev1.ResourceList{tc.name: resource.MustParse(tc.used)}
		if got, _ := Room([]corev1.ResourceQuota{quota}, claim); got != tc.want {
			t.Errorf("%s: room for %d, want %d", tc.name, got, tc.want)
		}
	}
}

func TestRefusalGivesTheShortfall(t *testing.T) {
	forbidden := func(text string) error { return apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New(text)) }
	got := Refusal(forbidden("exceeded quota: q, requested: limits.cpu=750m,requests.storage=87Mi, used: limits.cpu=0,requests.storage=50Mi, limited: limits.cpu=500m,requests.storage=100Mi"), "team")
	if want := `"q" in namespace "team" is short of 250m of limits.cpu (limit 500m) and 37Mi of requests.storage (limit 100Mi)`; got == nil || !strings.Contains(got.Message, want) {
		t.Errorf("got %+v, want %s", got, want)
	}
	if got := Refusal(forbidden("violates PodSecurity"), "team"); got != nil {
		t.Errorf("took another refusal for a quota's: %+v", got)
	}
}
