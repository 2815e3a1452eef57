// Package config carries the manifests that the commands check against. It is no public API.
package config

import "embed"

// Files holds crd/*.yaml and rbac/*.yaml.
//
//go:embed crd/*.yaml rbac/*.yaml
var Files embed.FS
