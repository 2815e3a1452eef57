// Package config embeds the CRDs and roles that the commands validate against. It is not a public API.
package config

import "embed"

// Files holds crd/*.yaml and rbac/*.yaml.
//
//go:embed crd/*.yaml rbac/*.yaml
var Files embed.FS
