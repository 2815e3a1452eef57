package e2e

import (
	"flag"
	"sync"
	"testing"
)

// testClass decides when a test starts, and whether it counts against the limit of parallel tests.
type testClass int

const (
	// regular tests only wait for conditions, so many of them can share the machine.
	regular testClass = iota
	// timingSensitive tests need a lot to happen within one step of a ramp, so they run before all other tests.
	timingSensitive
	// longRunning tests start as soon as the timingSensitive tests have ended, so that they do not delay the end
	// of the whole run.
	longRunning
)

var (
	// The tests mostly wait, so more of them run at once than there are cores.
	maxParallel = flag.Int("crowd", 9, "how many regular tests run at once")

	timingSensitiveTests sync.WaitGroup
	slots                = sync.OnceValue(func() chan struct{} { return make(chan struct{}, *maxParallel) })
)

func (c testClass) option(s *setup) { s.class = c }

// parallel replaces t.Parallel, which returns only after every test has called it, and then waits until a test
// of this class may start. If a subtest calls parallel, its parent must call t.Parallel.
func (c testClass) parallel(t *testing.T) {
	if c == timingSensitive {
		timingSensitiveTests.Add(1)
		t.Cleanup(timingSensitiveTests.Done)
	}
	if t.Parallel(); c != timingSensitive {
		timingSensitiveTests.Wait()
	}
	if c == regular {
		slots() <- struct{}{}
		t.Cleanup(func() { <-slots() })
	}
}
