package registry

import (
	"regexp"
	"strings"
)

const (
	labelMarker    = "KUBEVIRT_IO_"
	maxLabelPrefix = 253
)

// labelsOf turns variables such as INSTANCETYPE_KUBEVIRT_IO_DEFAULT_PREFERENCE
// into labels. It drops those that Kubernetes would refuse, and those under
// cdi.kubevirt.io, which steer the control plane and are not an image's to set.
func labelsOf(environment []string) map[string]string {
	validName := regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$`)
	validPrefix := regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*kubevirt\.io$`)
	labels := map[string]string{}
	for _, variable := range environment {
		key, value, _ := strings.Cut(variable, "=")
		before, after, found := strings.Cut(key, labelMarker)
		prefix := strings.ToLower(strings.ReplaceAll(before, "_", ".")) + "kubevirt.io"
		name := strings.ToLower(strings.ReplaceAll(after, "_", "-"))
		valid := found && len(prefix) <= maxLabelPrefix && validPrefix.MatchString(prefix) &&
			validName.MatchString(name) && (value == "" || validName.MatchString(value))
		if valid && !strings.HasSuffix("."+prefix, ".cdi.kubevirt.io") {
			labels[prefix+"/"+name] = value
		}
	}
	return labels
}
