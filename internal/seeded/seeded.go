// Package seeded makes a package's property-based tests repeatable.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"testing"
)

// Main runs the tests with a fixed seed and the given number of checks for each property. The flags -rapid.seed
// and -rapid.checks override these values. A seed of 0 selects a random seed.
func Main(m *testing.M, checks int) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
