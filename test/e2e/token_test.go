package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	subresourcesv1 "github.com/decant-project/decant/pkg/apis/subresources/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// tokenFrom posts to a resource of one of the two aggregated groups.
func tokenFrom(ns *rig.Namespace, group, resource, body string) (string, error) {
	raw, err := ns.Clientset.Discovery().RESTClient().Post().
		AbsPath("/apis", group+".cdi.kubevirt.io/v1beta1/namespaces", ns.Name, resource).
		SetHeader("Content-Type", "application/json").Body([]byte(body)).DoRaw(ns.T.Context())
	if err != nil {
		return "", err
	}
	var reply struct{ Status subresourcesv1.TokenStatus }
	err = json.Unmarshal(raw, &reply)
	return reply.Status.Token, err
}

func TestTokensFollowRBAC(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	ns.Create(rig.Claim("one", rig.Class(rig.LateClass)), rig.Claim("two", rig.Class(rig.LateClass)))
	ns.Grant("viewer", "view")
	ns.Grant("sourcer", "cdi.kubevirt.io:clone-sourcer")
	ns.Create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "one"}, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{subresourcesv1.GroupName}, Resources: []string{"datavolumes/upload-token"},
		ResourceNames: []string{"one"}, Verbs: []string{"create"},
	}}})
	rig.MustRun(t, "kubectl", "-n", ns.Name, "create", "rolebinding", "one", "--role", "one", "--user", "guest")
	ns.Grant("editor", "edit")

	const share = `{"spec": {"targetNamespace": "default"}}`
	for _, c := range []struct{ group, resource, body, allowed string }{
		{"upload", "uploadtokenrequests", `{"spec": {"pvcName": "one"}}`, "editor"},
		{"subresources", "datavolumes/one/upload-token", `{}`, "editor guest"},
		{"subresources", "datavolumes/two/upload-token", `{}`, "editor"},
		{"subresources", "persistentvolumeclaims/one/clone-token", share, "editor"},
	} {
		// The editor was bound last, so once it is allowed, every refusal is final.
		for _, user := range []string{"editor", "guest", "viewer", "sourcer"} {
			if strings.Contains(c.allowed, user) {
				rig.Eventually(t, func() error {
					_, err := tokenFrom(ns.As(user), c.group, c.resource, c.body)
					return err
				})
			} else if _, err := tokenFrom(ns.As(user), c.group, c.resource, c.body); !apierrors.IsForbidden(err) {
				t.Errorf("%s asking %s: %v", user, c.resource, err)
			}
		}
	}
	bundle := client.ObjectKey{Namespace: rig.InstallNamespace, Name: "cdi-uploadproxy-signer-bundle"}
	rig.Must(t, ns.As("anyone").Client.Get(t.Context(), bundle, &corev1.ConfigMap{}))
}

func TestTokenAPIWorksWithKubectl(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	ns.Create(rig.Claim("v", rig.Class(rig.LateClass)))
	out, err := rig.Run(t, "apiVersion: upload.cdi.kubevirt.io/v1beta1\nkind: UploadTokenRequest\nmetadata: {name: v}\nspec: {pvcName: v}\n",
		"kubectl", "-n", ns.Name, "create", "-f", "-", "-o", "jsonpath={.status.token}")
	if err != nil || strings.Count(out, ".") != 2 {
		t.Errorf("kubectl create: %v: %s", err, out)
	}
	for command, want := range map[string]string{
		"api-resources --api-group upload.cdi.kubevirt.io":                                      "utr,utrs",
		"explain uploadtokenrequests.spec.pvcName":                                              "DataVolume",
		"auth can-i create datavolumes.subresources.cdi.kubevirt.io --subresource=upload-token": "yes",
		"get persistentvolumeclaims,datavolumes,volumesnapshots -o name":                        "persistentvolumeclaim/v",
	} {
		got := rig.MustRun(t, "kubectl", append(strings.Fields(command), "-n", ns.Name)...)
		if !strings.Contains(got, want) || strings.Contains(got, "Warning") {
			t.Errorf("kubectl %s printed %q, want %q", command, got, want)
		}
	}
}

func TestTokenOpensEveryReplicaAndIsNeverLogged(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	ns.Create(rig.DataVolume("v", rig.Upload(), rig.Block))
	ns.AwaitAnnotation("v", "cdi.kubevirt.io/storage.pod.ready", "true")
	user := "user-of-" + ns.Name
	token, err := tokenFrom(ns.As(user, "system:masters"), "subresources", "datavolumes/v/upload-token", `{}`)
	rig.Must(t, err)

	servers, err := ns.Servers()
	if err != nil || len(servers) != 2 {
		t.Fatalf("%d replicas: %v", len(servers), err)
	}
	for _, pod := range servers {
		if status, body := ns.AskReplica(t, pod, http.MethodHead, ":8444/v1beta1/upload-async", token); status != http.StatusOK {
			t.Errorf("%s answers %d %s", pod.Name, status, body)
		}
	}
	rig.Eventually(t, func() error {
		logs := ns.ServerLogs(t)
		if strings.Contains(logs, token[strings.LastIndex(token, ".")+1:]) {
			t.Fatal("the token is in the log")
		}
		uid := string(ns.DataVolume("v").UID)
		for line := range strings.Lines(logs) {
			if rig.Says(line, "Issued a token", fmt.Sprintf(`"user":%q`, user), uid) == nil {
				return nil
			}
		}
		return errors.New("no line of the log says who got a token for the volume")
	})
}
