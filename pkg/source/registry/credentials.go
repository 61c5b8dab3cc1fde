package registry

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/pkg/source/internal/mount"
	"github.com/decant-project/decant/pkg/worker"
)

const (
	dockerConfigKey = ".dockerconfigjson"
	// legacyConfigKey holds what the newer form has under "auths".
	legacyConfigKey = ".dockercfg"
)

// findCredentials reads a user and password, or the repository's entry in a
// Docker config. A config's credential helpers are never run.
func findCredentials(at *worker.Mount, repository name.Repository) (authn.AuthConfig, error) {
	if at == nil {
		return authn.AuthConfig{}, nil
	}
	secret, err := mount.Secret(*at)
	if err != nil {
		return authn.AuthConfig{}, err
	}
	for _, key := range []string{dockerConfigKey, "config.json", legacyConfigKey} {
		content := []byte(secret.Value(key))
		if len(content) == 0 {
			continue
		}
		var config struct{ Auths map[string]json.RawMessage }
		if key == legacyConfigKey {
			err = json.Unmarshal(content, &config.Auths)
		} else {
			err = json.Unmarshal(content, &config)
		}
		// With no entry the pull is anonymous, as the kubelet's would be.
		var credentials authn.AuthConfig
		if entry, found := bestEntry(slices.Sorted(maps.Keys(config.Auths)), repository); found && err == nil {
			err = json.Unmarshal(config.Auths[entry], &credentials)
		}
		if err != nil {
			return authn.AuthConfig{}, fault.Errorf(fault.Access, "key %s of %s is not a valid Docker config", key, secret)
		}
		return credentials, nil
	}
	user, password, err := secret.Login()
	if err != nil {
		return authn.AuthConfig{}, fault.Errorf(fault.Access, "%w, and no %s either", err, dockerConfigKey)
	}
	return authn.AuthConfig{Username: user, Password: password}, nil
}

// bestEntry picks the key that names the repository most closely. As for the
// kubelet, a key is a host with its port, perhaps with * for a label, and a path.
func bestEntry(keys []string, repository name.Repository) (best string, found bool) {
	bestScore := -1
	for _, key := range keys {
		host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if prefix = strings.Trim(prefix, "/"); prefix == "v1" || prefix == "v2" {
			prefix = ""
		}
		if !hostMatches(host, repository.RegistryStr()) || !contains("/"+prefix, "/"+repository.RepositoryStr()) {
			continue
		}
		score := 2 * len(prefix)
		if !strings.Contains(host, "*") {
			score++
		}
		if score > bestScore {
			best, bestScore = key, score
		}
	}
	return best, bestScore >= 0
}

func hostMatches(pattern, host string) bool {
	// With slashes for separators, a * stays within one label and leaves the port alone.
	labels := strings.NewReplacer(".", "/", ":", "/:", "[", "(", "]", ")")
	matches, _ := path.Match(labels.Replace(canonicalHost(pattern)), labels.Replace(canonicalHost(host)))
	return matches
}

func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}
