package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.temporal.io/api/serviceerror"
	sdk "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/dev/cluster"
	"github.com/rollcall/rollcall/dev/process"
	"github.com/rollcall/rollcall/test/intercept"
)

// soakRun is the state of a soak test. A few objects roll out continuously, while workflows run that must all
// complete.
type soakRun struct {
	*testbed
	random *rand.Rand

	workflows          sync.WaitGroup
	started, completed atomic.Int64
	releases           int
}

const soakObjects = 5

// soak kills the controller only during the first two fifths of the run, so that the last process lives long
// enough to show a leak. An outage suspends a server's process for a while, as if its machine had frozen.
func soak(b *bench) {
	s := &soakRun{
		testbed: b.newTestbed(cluster.Options{TemporalSettings: cluster.FastTemporal}), random: rand.New(rand.NewPCG(1, 1)),
	}
	defer s.stop()
	s.account.Args = append(s.account.Args, "--poller-freshness="+cluster.FastPollerFreshness.String())
	s.start()
	each(soakObjects, func(i int) error { return s.Client.Create(s.ctx, s.manifest(i, "v0")) })
	s.untilAll(soakObjects, "RolloutComplete")

	trafficCtx, stopTraffic := context.WithCancel(s.ctx)
	var traffic sync.WaitGroup
	traffic.Go(func() { wait.UntilWithContext(trafficCtx, s.order, 500*time.Millisecond) })
	began := time.Now()
	kills, outages := s.churn(began.Add(*soakLength*2/5), true)
	before := s.quiesce()
	_, later := s.churn(began.Add(*soakLength), false)
	stopTraffic()
	traffic.Wait()
	s.workflows.Wait()
	after := s.quiesce()

	b.info("Soak: length", time.Since(began).Minutes(), "min")
	b.info("Releases", float64(s.releases), "")
	b.info("Kills of the controller", float64(kills), "")
	b.info("Outages, of each server in turn", float64(outages+later), "")
	b.info("Workflows", float64(s.started.Load()), "")
	b.figure("Workflows lost", "", float64(s.started.Load()-s.completed.Load()), 0, "")
	b.figure("Goroutines at rest, against those before", "", after["go_goroutines"], before["go_goroutines"]+5, "")
	b.figure("Temporal clients at rest, against those before", "",
		after["rollcall_temporal_clients"], before["rollcall_temporal_clients"], "")
	stale := slices.DeleteFunc(slices.Collect(maps.Keys(after)), func(series string) bool {
		return !strings.Contains(series, "passing-")
	})
	b.figure("Metric series of objects that are gone", "", float64(len(stale)), 0, "")
}

func (s *soakRun) manifest(i int, tag string) *v1alpha1.WorkerDeployment {
	object := manifest(nameOf(i), tag, corev1.EnvVar{Name: "HEARTBEAT_INTERVAL", Value: "5s"})
	object.Spec.Sunset = v1alpha1.Sunset{ScaledownDelay: "5s", DeleteDelay: "5s"}
	if object.Spec.Rollout.Gate = (&v1alpha1.Gate{WorkflowType: "SmokeTest"}); i%2 == 0 {
		object.Spec.Rollout.Strategy = v1alpha1.StrategyProgressive
		object.Spec.Rollout.Steps = []v1alpha1.Step{{RampPercentage: 50, PauseDuration: "30s"}}
	}
	return object
}

// order starts a pinned workflow that stays open for up to a minute. During an outage a call may fail, or
// succeed and lose its reply, so each call is retried. Only the completion of the workflow is counted.
func (s *soakRun) order(context.Context) {
	options := sdk.StartWorkflowOptions{
		ID: fmt.Sprint("order-", s.started.Add(1)), TaskQueue: nameOf(rand.IntN(soakObjects)),
	}
	retry := func(call func(context.Context) error) error {
		return wait.PollUntilContextTimeout(s.ctx, time.Second, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
			return call(ctx) == nil, nil
		})
	}
	s.workflows.Go(func() {
		check(retry(func(ctx context.Context) error {
			_, err := s.sdk().ExecuteWorkflow(ctx, options, "Order", map[string]bool{"awaitApproval": true})
			return err
		}))
		s.sleep(rand.N(time.Minute))
		if retry(func(ctx context.Context) error {
			err := s.sdk().SignalWorkflow(ctx, options.ID, "", "approve", nil)
			if _, ended := errors.AsType[*serviceerror.NotFound](err); err != nil && !ended {
				return err
			}
			return s.sdk().GetWorkflow(ctx, options.ID, "").Get(ctx, nil)
		}) == nil {
			s.completed.Add(1)
		}
	})
}

func (s *soakRun) churn(until time.Time, killing bool) (kills, outages int) {
	for round := 1; time.Now().Before(until); round++ {
		s.releases++
		tag := fmt.Sprint("v", s.releases, []string{"", "", "", "", "-gatefails", "-crashes"}[s.random.IntN(6)])
		check(s.patchSpec(s.manifest(s.random.IntN(soakObjects), tag)))
		s.sleep(time.Duration(s.random.Int64N(int64(12 * time.Second))))
		switch {
		case round%9 == 0:
			frozen := []*process.Process{s.TemporalProcess, s.APIServer}[outages%2].PID()
			check(syscall.Kill(frozen, syscall.SIGSTOP))
			s.sleep(25 * time.Second)
			check(syscall.Kill(frozen, syscall.SIGCONT))
			outages++
		case round%9 == 4:
			s.shortLivedObject()
		case killing && round%2 == 0:
			s.start()
			kills++
		}
	}
	return kills, outages
}

// shortLivedObject creates and deletes an object that has its own Connection, and so its own Temporal client.
func (s *soakRun) shortLivedObject() {
	name := fmt.Sprint("passing-", s.releases)
	proxy := must(intercept.NewTemporal(s.Temporal, nil))
	defer proxy.Close()
	object := manifest(name, "v1")
	connection := &v1alpha1.Connection{ObjectMeta: named(name), Spec: v1alpha1.ConnectionSpec{HostPort: proxy.Address}}
	object.Spec.WorkerOptions.ConnectionRef.Name, object.Spec.Sunset.DeletionPolicy = name, v1alpha1.DeletionForce
	s.create(connection)
	s.release(object)
	for _, gone := range []client.Object{object, connection} {
		check(s.Client.Delete(s.ctx, gone))
		s.until(name+" to go", 200*time.Millisecond, func() bool {
			return apierrors.IsNotFound(s.Client.Get(s.ctx, client.ObjectKeyFromObject(gone), gone))
		})
	}
}

// quiesce rolls every object out to a good version. It then scrapes the metrics ten times, and returns the
// scrape with the fewest goroutines.
func (s *soakRun) quiesce() (lowest map[string]float64) {
	s.releases++
	each(soakObjects, func(i int) error { return s.patchSpec(s.manifest(i, fmt.Sprint("v", s.releases))) })
	s.sleep(time.Second)
	s.untilAll(soakObjects, "RolloutComplete")
	for range 10 {
		if series := s.scrape(); lowest == nil || series["go_goroutines"] < lowest["go_goroutines"] {
			lowest = series
		}
		s.sleep(time.Second)
	}
	return lowest
}
