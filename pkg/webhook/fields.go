package webhook

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

var specPath = field.NewPath("spec")

// unchanged never repeats the specs, whose URLs and headers may hold credentials.
func unchanged(spec, stored any) field.ErrorList {
	if equality.Semantic.DeepEqual(spec, stored) {
		return nil
	}
	return field.ErrorList{field.Forbidden(specPath, "is immutable: delete the object and create it again, or use a new name")}
}

func requiredName(name string, at *field.Path) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(at, "")}
	}
	return optionalName(name, at)
}

// optionalName does not repeat the name: people paste the secret itself into secretRef.
func optionalName(name string, at *field.Path) field.ErrorList {
	switch {
	case len(name) > validation.DNS1123SubdomainMaxLength:
		return field.ErrorList{field.TooLong(at, nil, validation.DNS1123SubdomainMaxLength)}
	case name != "" && len(validation.IsDNS1123Subdomain(name)) > 0:
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, "must be the name of an object: lower-case letters, digits, '-' and '.'")}
	}
	return nil
}

func requiredNamespace(namespace string, at *field.Path) field.ErrorList {
	if namespace == "" {
		return field.ErrorList{field.Required(at, "")}
	}
	return optionalNamespace(namespace, at)
}

func optionalNamespace(namespace string, at *field.Path) field.ErrorList {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return field.ErrorList{field.Invalid(at, namespace, "must be the name of a namespace: at most 63 lower-case letters, digits and '-'")}
	}
	return nil
}

func validateContentType(content cdiv1.DataVolumeContentType) field.ErrorList {
	if content == "" {
		return nil
	}
	return oneOf(content, specPath.Child("contentType"), cdiv1.DataVolumeKubeVirt, cdiv1.DataVolumeArchive)
}

func oneOf[T ~string](value T, at *field.Path, supported ...T) field.ErrorList {
	for _, candidate := range supported {
		if value == candidate {
			return nil
		}
	}
	return field.ErrorList{field.NotSupported(at, value, supported)}
}

// member is one of several fields that exclude each other.
type member struct {
	name string
	set  bool
}

func exactlyOne(at *field.Path, members ...member) field.ErrorList {
	var all, set []string
	for _, m := range members {
		if all = append(all, m.name); m.set {
			set = append(set, m.name)
		}
	}
	switch {
	case len(set) == 0:
		return field.ErrorList{field.Required(at, "give one of "+strings.Join(all, ", "))}
	case len(set) > 1:
		return field.ErrorList{field.Forbidden(at, "give only one of "+strings.Join(set, ", "))}
	}
	return nil
}
