// Package release tells which release of Rollcall is running.
package release

import "runtime/debug"

// version is set by the linker in release builds.
var version string

// Version is the release's tag, or "dev" for a build that has none.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
