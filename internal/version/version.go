// Package version says which release of Decant a program was built from.
package version

import "runtime/debug"

// Development is the version of a build that carries no other.
const Development = "v0.1.0-dev"

// release is set by the linker, with -X, in a distribution build.
var release string

// String returns a semantic version with a leading "v".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Development
}
