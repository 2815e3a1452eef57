package e2e

import (
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// testClass decides when a test starts.
type testClass int

const (
	// regular tests only wait for conditions, so many of them can share the machine.
	regular testClass = iota
	// timingSensitive tests need a lot to happen within one step of a ramp, so they run before all other tests.
	timingSensitive
	// longRunning tests start before the regular tests, so that they do not delay the end of the whole run.
	longRunning
)

// minParallel tests run at once however busy the machine is, so that another program cannot stop the run.
const minParallel = 4

var (
	// The tests mostly wait, so more of them run at once than there are cores.
	maxParallel = flag.Int("crowd", 16, "the most tests that run at once, apart from the timing-sensitive ones")

	timingSensitiveNotEnded, longRunningNotStarted sync.WaitGroup

	starting sync.Mutex
	slots    = sync.OnceValue(func() chan struct{} { return make(chan struct{}, *maxParallel) })
)

func (c testClass) option(s *setup) { s.class = c }

// parallel replaces t.Parallel, which returns only after every test has called it, and then waits until a test
// of this class may start. If a subtest calls parallel, its parent must call t.Parallel, and its class must be regular.
func (c testClass) parallel(t *testing.T) {
	switch c {
	case timingSensitive:
		timingSensitiveNotEnded.Add(1)
		t.Cleanup(timingSensitiveNotEnded.Done)
		t.Parallel()
	case longRunning:
		longRunningNotStarted.Add(1)
		defer longRunningNotStarted.Done()
		t.Parallel()
		timingSensitiveNotEnded.Wait()
		takeSlot(t)
	case regular:
		t.Parallel()
		timingSensitiveNotEnded.Wait()
		longRunningNotStarted.Wait()
		takeSlot(t)
	}
}

// takeSlot waits for a free slot and for idle CPU time. No fixed number of slots suits all tests: some send workflows
// until they end, and need more CPU time in total when the machine is overloaded, while others only wait for a timer.
func takeSlot(t *testing.T) {
	starting.Lock()
	defer starting.Unlock()
	slots() <- struct{}{}
	t.Cleanup(func() { <-slots() })
	for busy := true; busy; {
		busy = len(slots()) > minParallel && cpuIsBusy()
	}
}

// cpuIsBusy measures the machine for half a second. Without /proc it reports false, so only the slots limit the tests.
func cpuIsBusy() bool {
	const (
		window = 500 * time.Millisecond
		// minIdleCores is about what one more test needs.
		minIdleCores = 0.2
	)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	before, err1 := proc.Stat()
	time.Sleep(window)
	after, err2 := proc.Stat()
	return err1 == nil && err2 == nil && after.CPUTotal.Idle-before.CPUTotal.Idle < minIdleCores*window.Seconds()
}
