// Package seeded makes a package's property-based tests repeatable.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"testing"
)

// Main runs the tests with a fixed seed and so many checks of each property. The flags -rapid.seed
// and -rapid.checks still win; a seed of 0 is a random one.
func Main(m *testing.M, checks int) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
