package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// review is one admission request, decoded.
type review[P client.Object] struct {
	// object is nil for a deletion. Changes to it are sent back as a patch.
	object P
	// stored is nil for a creation.
	stored P

	user     authenticationv1.UserInfo
	dryRun   bool
	warnings []string
}

func (r *review[P]) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// violations are broken rules. They answer 422, with a cause for each.
type violations field.ErrorList

func (v violations) Error() string { return field.ErrorList(v).ToAggregate().Error() }

func refuse(problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return violations(problems)
}

// serve makes a webhook of a function that admits by returning nil. Any error but violations answers 400.
func serve[T any, P interface {
	*T
	client.Object
}](admit func(context.Context, *review[P]) error) http.Handler {
	handle := func(ctx context.Context, request admission.Request) admission.Response {
		r := &review[P]{user: request.UserInfo, dryRun: ptr.Deref(request.DryRun, false)}
		if request.Operation != admissionv1.Create {
			r.stored = new(T)
			if err := kjson.Unmarshal(request.OldObject.Raw, r.stored); err != nil {
				return denial(request, request.Name, err)
			}
		}
		if request.Operation == admissionv1.Delete {
			if err := admit(ctx, r); err != nil {
				return denial(request, request.Name, err)
			}
			return admission.Allowed("")
		}
		if err := refuse(unreadableSizes(request.Object.Raw)); err != nil {
			return denial(request, request.Name, err)
		}
		r.object = new(T)
		if err := kjson.Unmarshal(request.Object.Raw, r.object); err != nil {
			return denial(request, request.Name, err)
		}
		r.object.SetNamespace(request.Namespace)
		before := r.object.DeepCopyObject()
		if err := admit(ctx, r); err != nil {
			return denial(request, cmp.Or(r.object.GetName(), r.object.GetGenerateName()), err)
		}
		return patch(before, r.object).WithWarnings(r.warnings...)
	}
	return &admission.Webhook{Handler: admission.HandlerFunc(handle)}
}

// patch compares two typed objects, so that it leaves alone any field that their type does not know.
func patch(before, after any) admission.Response {
	from, errFrom := json.Marshal(before)
	to, errTo := json.Marshal(after)
	if err := errors.Join(errFrom, errTo); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(from, to)
}

func denial(request admission.Request, name string, err error) admission.Response {
	status := apierrors.NewBadRequest(err.Error()).Status()
	if problems, ok := errors.AsType[violations](err); ok {
		kind := schema.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}
		status = apierrors.NewInvalid(kind, name, field.ErrorList(problems)).Status()
	}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}
