package webhook

import (
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
)

var sourcePath = specPath.Child("source")

// checksumDigits is the length of each algorithm's digest in hex.
var checksumDigits = map[string]int{"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}

// importsOf narrows a DataVolume's source to the members that it shares with a VolumeImportSource.
func importsOf(s *cdiv1.DataVolumeSource) *cdiv1.ImportSourceType {
	return &cdiv1.ImportSourceType{HTTP: s.HTTP, S3: s.S3, GCS: s.GCS, Registry: s.Registry, Blank: s.Blank, Imageio: s.Imageio, VDDK: s.VDDK}
}

// validateImports checks a source that may hold one import, or one of the other members.
func validateImports(s *cdiv1.ImportSourceType, content cdiv1.DataVolumeContentType, others ...member) field.ErrorList {
	problems := exactlyOne(sourcePath, append([]member{
		{"http", s.HTTP != nil}, {"s3", s.S3 != nil}, {"gcs", s.GCS != nil}, {"registry", s.Registry != nil},
		{"blank", s.Blank != nil}, {"imageio", s.Imageio != nil}, {"vddk", s.VDDK != nil},
	}, others...)...)
	if s.HTTP != nil {
		problems = append(problems, validateHTTP(s.HTTP, sourcePath.Child("http"))...)
	}
	if at := sourcePath.Child("s3"); s.S3 != nil {
		problems = slices.Concat(problems,
			validateURL(s.S3.URL, at.Child("url"), "http", "https"),
			validateCredentials(s.S3.SecretRef, s.S3.CertConfigMap, at))
	}
	if at := sourcePath.Child("gcs"); s.GCS != nil {
		problems = slices.Concat(problems,
			validateURL(s.GCS.URL, at.Child("url"), "gs", "http", "https"),
			validateCredentials(s.GCS.SecretRef, "", at))
	}
	if s.Registry != nil {
		problems = append(problems, validateRegistry(s.Registry, sourcePath.Child("registry"))...)
	}
	if content == cdiv1.DataVolumeArchive && (s.Blank != nil || s.Registry != nil) {
		problems = append(problems, field.Invalid(specPath.Child("contentType"), content, "blank and registry sources give a disk, not an archive: leave contentType out"))
	}
	return problems
}

// notBuilt refuses the parts of the API that Decant does not implement.
func notBuilt(s *cdiv1.ImportSourceType, checkpoints []cdiv1.DataVolumeCheckpoint, finalCheckpoint bool) (problems field.ErrorList) {
	forbid := func(used bool, at *field.Path, what, instead string) {
		if used {
			problems = append(problems, field.Forbidden(at, what+" not built in Decant: "+instead))
		}
	}
	forbid(s.Imageio != nil, sourcePath.Child("imageio"), "the imageio source is", "download the disk from oVirt, then upload it or import it by http")
	forbid(s.VDDK != nil, sourcePath.Child("vddk"), "the vddk source is", "export the machine as an OVA or a VMDK, then upload it or import it by http")
	forbid(s.Registry != nil && s.Registry.ImageStream != nil, sourcePath.Child("registry", "imageStream"), "imageStream is", "give the image's docker:// address in url")
	forbid(len(checkpoints) > 0, specPath.Child("checkpoints"), "checkpoints are", "import the disk in one stage")
	forbid(finalCheckpoint, specPath.Child("finalCheckpoint"), "checkpoints are", "import the disk in one stage")
	return problems
}

func validateHTTP(s *cdiv1.DataVolumeSourceHTTP, at *field.Path) field.ErrorList {
	problems := slices.Concat(
		validateURL(s.URL, at.Child("url"), "http", "https"),
		validateCredentials(s.SecretRef, s.CertConfigMap, at),
		validateChecksum(s.Checksum, at.Child("checksum")))
	for i, header := range s.ExtraHeaders {
		name, value, found := strings.Cut(header, ":")
		if !found || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			problems = append(problems, field.Invalid(at.Child("extraHeaders").Index(i), field.OmitValueType{}, `must be one line of the form "Name: value"`))
		}
	}
	for i, secret := range s.SecretExtraHeaders {
		problems = append(problems, requiredName(secret, at.Child("secretExtraHeaders").Index(i))...)
	}
	return problems
}

func validateRegistry(s *cdiv1.DataVolumeSourceRegistry, at *field.Path) field.ErrorList {
	problems := slices.Concat(
		exactlyOne(at, member{"url", s.URL != nil}, member{"imageStream", s.ImageStream != nil}),
		validateCredentials(ptr.Deref(s.SecretRef, ""), ptr.Deref(s.CertConfigMap, ""), at))
	if s.URL != nil {
		problems = append(problems, validateImageURL(*s.URL, at.Child("url"))...)
	}
	if method := ptr.Deref(s.PullMethod, ""); method != "" {
		problems = append(problems, oneOf(method, at.Child("pullMethod"), cdiv1.RegistryPullPod, cdiv1.RegistryPullNode)...)
		if method == cdiv1.RegistryPullNode && strings.HasPrefix(ptr.Deref(s.URL, ""), cdiv1.RegistrySchemeOci) {
			problems = append(problems, field.Invalid(at.Child("pullMethod"), method, "a kubelet pulls only docker:// images"))
		}
	}
	return problems
}

func validateCredentials(secret, configMap string, at *field.Path) field.ErrorList {
	return append(optionalName(secret, at.Child("secretRef")), optionalName(configMap, at.Child("certConfigMap"))...)
}

// validateImageURL does not parse a URL: in docker://fedora:41, what follows the colon is no port.
func validateImageURL(text string, at *field.Path) field.ErrorList {
	scheme, rest, _ := strings.Cut(text, ":")
	image, slashes := strings.CutPrefix(rest, "//")
	switch {
	case text == "":
		return field.ErrorList{field.Required(at, "")}
	case scheme == cdiv1.RegistrySchemeOci && image != "",
		scheme == cdiv1.RegistrySchemeDocker && slashes && image != "" && !strings.ContainsAny(image, " \t\r\n"):
		return nil
	}
	return field.ErrorList{field.Invalid(at, field.OmitValueType{}, "must have the scheme docker or oci-archive, as in docker://registry.example/disks/fedora:41")}
}

// elsewhere says what to do with a URL whose scheme belongs to another source.
var elsewhere = map[string]string{
	"s3":     "; write s3://bucket/key as https://s3.REGION.amazonaws.com/bucket/key, under source.s3",
	"gs":     "; a gs URL belongs under source.gcs",
	"docker": "; a docker URL belongs under source.registry",
	"file":   "; to send a local file, use source.upload",
}

// validateURL repeats neither the URL nor the parser's complaint, since either may show a password or a signed query.
func validateURL(text string, at *field.Path, schemes ...string) field.ErrorList {
	var detail string
	switch parsed, err := url.Parse(text); {
	case text == "":
		return field.ErrorList{field.Required(at, "")}
	case err != nil:
		detail = "is not a valid URL: look for stray spaces, a bad port, or special characters that need percent-encoding"
	case !slices.Contains(schemes, parsed.Scheme):
		detail = "must start with " + strings.Join(schemes, ":// or ") + "://" + elsewhere[parsed.Scheme]
	case parsed.Hostname() == "":
		detail = "has no host"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(at, field.OmitValueType{}, detail)}
}

func validateChecksum(text string, at *field.Path) field.ErrorList {
	if text == "" {
		return nil
	}
	algorithm, digest, _ := strings.Cut(strings.ToLower(text), ":")
	algorithm, digest = strings.TrimSpace(algorithm), strings.TrimSpace(digest)
	digits, known := checksumDigits[algorithm]
	if !known {
		return field.ErrorList{field.Invalid(at, text, "must be md5, sha1, sha256 or sha512, then a colon, then the digest in hex")}
	}
	if _, err := hex.DecodeString(digest); err != nil || len(digest) != digits {
		return field.ErrorList{field.Invalid(at, text, fmt.Sprintf("a digest by %s is %d hex digits", algorithm, digits))}
	}
	return nil
}
