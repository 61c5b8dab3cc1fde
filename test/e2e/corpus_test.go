package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/decant-project/decant/internal/testing/long"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// serveCorpus serves the corpus. Below /plain/ there are no ranges.
func serveCorpus(t testing.TB) (dir, url string) {
	dir = long.Corpus(t)
	files := http.FileServer(http.Dir(dir))
	mux := http.NewServeMux()
	mux.Handle("/", files)
	mux.Handle("/plain/", http.StripPrefix("/plain", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		files.ServeHTTP(w, r)
	})))
	return dir, rig.Serve(t, mux)
}

func TestCorpusImportsWithin128Mi(t *testing.T) {
	dir, url := serveCorpus(t)
	rig.Configure(t, func(cdi *cdiv1.CDI) {
		cdi.Spec.Config.PodResourceRequirements = &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")}}
	})
	run := func(file string, mode corev1.PersistentVolumeMode) {
		t.Run(strings.ReplaceAll(file, "/", " ")+" to "+string(mode), func(t *testing.T) {
			ns := rig.NewNamespace(t)
			pods := rig.History[*corev1.Pod](ns, &corev1.PodList{})
			ns.Create(rig.DataVolume("v", rig.HTTP(url+"/"+file), rig.Size("4Gi"), rig.Mode(mode)))
			rig.Within(t, 10*time.Minute, func() error {
				if rig.Distinct(pods()) > 1 {
					t.Fatal("the first worker did not finish")
				}
				return rig.Says(string(ns.DataVolume("v").Status.Phase), "Succeeded")
			})
			ns.HoldsFile("v", filepath.Join(dir, "disk.raw"))
		})
	}
	for _, file := range []string{
		"disk.raw", "plain.qcow2", "zlib.qcow2", "plain/zlib.qcow2", "zstd.qcow2", "stream.vmdk", "disk.vhdx",
		"disk.raw.gz", "disk.raw.zst", "disk.raw.xz", "plain.qcow2.gz", "plain.qcow2.xz",
	} {
		run(file, corev1.PersistentVolumeFilesystem)
	}
	run("zlib.qcow2", corev1.PersistentVolumeBlock)
}
