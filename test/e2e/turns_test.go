package e2e

import (
	"flag"
	"sync"
	"testing"
)

// turn says when a test runs.
type turn int

const (
	// ordinary tests only wait for things, and share the machine.
	ordinary turn = iota
	// brisk tests need much to happen within one step of a ramp, so they go first, before the crowd.
	brisk
	// lengthy tests start as soon as those have ended, lest all wait for them at the end.
	lengthy
)

var (
	// The tests mostly wait, so more of them run at once than there are cores.
	crowd = flag.Int("crowd", 9, "how many ordinary tests run at once")

	brisks sync.WaitGroup
	seats  = sync.OnceValue(func() chan struct{} { return make(chan struct{}, *crowd) })
)

func (u turn) option(s *setup) { s.turn = u }

// await takes the place of t.Parallel, which returns only when every test has called it. The parent of
// a subtest that awaits its turn must call t.Parallel itself.
func (u turn) await(t *testing.T) {
	if u == brisk {
		brisks.Add(1)
		t.Cleanup(brisks.Done)
	}
	if t.Parallel(); u != brisk {
		brisks.Wait()
	}
	if u == ordinary {
		seats() <- struct{}{}
		t.Cleanup(func() { <-seats() })
	}
}
