// Package apiserver is Decant's aggregated API: the resources that give out
// tokens, and the subresource that carries uploads through kube-apiserver.
// Nothing is stored. Every caller has been authenticated and authorized by the
// generic server before it gets here.
package apiserver

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/emicklei/go-restful/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/rest"
	generic "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/kube-openapi/pkg/common"
	"sigs.k8s.io/controller-runtime/pkg/client"

	subresourcesv1 "github.com/decant-project/decant/pkg/apis/subresources/v1beta1"
	uploadv1 "github.com/decant-project/decant/pkg/apis/upload/v1beta1"
	"github.com/decant-project/decant/pkg/apiserver/internal/openapi"
	"github.com/decant-project/decant/pkg/token"
)

// Tokens signs what the API gives out, and checks what uploads bring.
type Tokens interface {
	IssueUpload(token.Upload) (string, error)
	IssueClone(token.Clone) (string, error)
	VerifyUpload(raw string) (token.Upload, error)
}

// Options are what the API needs from the rest of the server.
type Options struct {
	// Reader must read live: a token is asked for right after its volume is made.
	Reader client.Reader
	Tokens Tokens
	// UploadTokenLifetime is how long an upload token lasts.
	UploadTokenLifetime time.Duration
	// UploadProxy receives what is sent to the proxy subresource.
	UploadProxy http.Handler
}

var (
	scheme = newScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(uploadv1.AddToScheme(s))
	utilruntime.Must(subresourcesv1.AddToScheme(s))
	// The generic handlers decode into an internal version. With one version, its types serve as that too.
	s.AddKnownTypes(internal(uploadv1.GroupName), &uploadv1.UploadTokenRequest{})
	s.AddKnownTypes(internal(subresourcesv1.GroupName), &subresourcesv1.UploadTokenRequest{}, &subresourcesv1.CloneTokenRequest{})

	unversioned := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(s, unversioned)
	s.AddUnversionedTypes(unversioned, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	return s
}

func internal(group string) schema.GroupVersion {
	return schema.GroupVersion{Group: group, Version: runtime.APIVersionInternal}
}

// NewConfig returns the configuration of a generic server that Install can be
// used on. The caller adds serving, authentication and authorization.
func NewConfig() *generic.Config {
	config := generic.NewConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.LongRunningFunc = filters.BasicLongRunningRequestCheck(sets.NewString(), sets.NewString(proxySubresource))

	served := runtime.NewScheme()
	utilruntime.Must(uploadv1.AddToScheme(served))
	utilruntime.Must(subresourcesv1.AddToScheme(served))
	namer := openapinamer.NewDefinitionNamer(served)
	config.OpenAPIConfig = generic.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.GetOperationIDAndTagsFromRoute = "Decant", operationID
	config.OpenAPIV3Config = generic.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config.Info.Title, config.OpenAPIV3Config.GetOperationIDAndTagsFromRoute = "Decant", operationID
	return config
}

// operationID tells apart the subresources of different parents, which share one kind.
func operationID(described common.Route) (string, []string, error) {
	route := &restful.Route{Path: described.Path(), Operation: described.OperationName()}
	id, tags, err := openapinamer.GetOperationIDAndTags(route)
	_, tail, _ := strings.Cut(route.Path, "{namespace}/")
	resource, _, _ := strings.Cut(tail, "/")
	return strings.Replace(id, "Parent", openapinamer.ToValidOperationID(resource, true), 1), tags, err
}

// Install adds both API groups to the server.
func Install(server *generic.GenericAPIServer, o Options) error {
	return server.InstallAPIGroups(
		group(uploadv1.SchemeGroupVersion, map[string]rest.Storage{
			"uploadtokenrequests": &uploadTokenRequests{o},
		}),
		group(subresourcesv1.SchemeGroupVersion, map[string]rest.Storage{
			"datavolumes":                        parent("datavolume"),
			"datavolumes/upload-token":           &uploadTokenSubresource{o},
			"datavolumes/" + proxySubresource:    &uploadTunnel{o},
			"persistentvolumeclaims":             parent("persistentvolumeclaim"),
			"persistentvolumeclaims/clone-token": &cloneTokenSubresource{o, claimKind},
			"volumesnapshots":                    parent("volumesnapshot"),
			"volumesnapshots/clone-token":        &cloneTokenSubresource{o, snapshotKind},
		}),
	)
}

func group(gv schema.GroupVersion, storage map[string]rest.Storage) *generic.APIGroupInfo {
	info := generic.NewDefaultAPIGroupInfo(gv.Group, scheme, metav1.ParameterCodec, codecs)
	info.PrioritizedVersions = []schema.GroupVersion{gv}
	info.NegotiatedSerializer = withoutProtobuf{codecs}
	info.VersionedResourcesStorageMap[gv.Version] = storage
	return &info
}

// withoutProtobuf makes a client that prefers protobuf, which our types lack, fall back to JSON.
type withoutProtobuf struct{ runtime.NegotiatedSerializer }

func (w withoutProtobuf) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(w.NegotiatedSerializer.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return info.MediaType == runtime.ContentTypeProtobuf
	})
}

// parent is a resource with no verbs, there for subresources to hang from. Its value is its singular name.
type parent string

func (parent) New() runtime.Object       { return &subresourcesv1.Parent{} }
func (parent) Destroy()                  {}
func (parent) NamespaceScoped() bool     { return true }
func (p parent) GetSingularName() string { return string(p) }
