package autoscaling

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/autoscale"
)

// fleet is a model of one queue and its pods. It advances by one second at a time.
type fleet struct {
	now, wanted, created int
	pods                 []*pod
	backlog              []*task
	// added and dispatched count the tasks of each second. stats is what the server has cached of them.
	added, dispatched []int
	stats             autoscale.Queue
	result            Result
}

type task struct {
	Task
	queued, ends int
}

type pod struct {
	name string
	// stopped is zero while the pod is wanted.
	created, stopped int
	running          []*task
	// finished counts the tasks since the last heartbeat.
	finished int
	beat     autoscale.Heartbeat
}

func at(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

// simulate runs an arm until every task has ended.
func simulate(arm Arm, tasks []Task) Result {
	const warmUp = 100
	f, scale := &fleet{now: -warmUp, wanted: 1}, hpa(arm)
	if arm == Rollcall {
		scale = rollcall()
	}
	for unfinished := len(tasks); unfinished > 0 || f.now < int(Length.Seconds()); f.now++ {
		added := len(f.backlog)
		unfinished -= f.finish()
		for ; len(tasks) > 0 && f.now >= 0 && int(tasks[0].At.Seconds()) <= f.now; tasks = tasks[1:] {
			f.arrive(&task{Task: tasks[0], queued: f.now})
		}
		f.added = append(f.added, len(f.backlog)-added)
		f.dispatch()
		f.resize(scale(f))
		if f.now >= 0 && f.now < int(Length.Seconds()) {
			f.result.PodSeconds += float64(len(f.pods))
		}
	}
	return f.result
}

// arrive gives a task to the pod that runs its workflow, as an eager activity. If that pod is full, the task is queued.
func (f *fleet) arrive(t *task) {
	pods := slices.DeleteFunc(f.active(), func(p *pod) bool { return f.now-p.created < int(StartDelay.Seconds()) })
	if turn := int(t.At / (10 * time.Millisecond)); len(pods) > 0 && len(pods[turn%len(pods)].running) < SlotsPerPod {
		p := pods[turn%len(pods)]
		t.ends, p.running = f.now+t.Seconds, append(p.running, t)
		return
	}
	f.backlog = append(f.backlog, t)
}

func (f *fleet) finish() (finished int) {
	for _, p := range f.pods {
		p.running = slices.DeleteFunc(p.running, func(t *task) bool {
			switch {
			case t.ends <= f.now:
				finished, p.finished = finished+1, p.finished+1
				f.result.Waits = append(f.result.Waits, float64(t.ends-t.Seconds-int(t.At.Seconds())))
			case p.stopped != 0 && f.now-p.stopped >= int(GracePeriod.Seconds()):
				f.result.Interrupt(t.Task)
				t.queued, f.backlog = f.now, append(f.backlog, t)
			default:
				return false
			}
			return true
		})
	}
	f.pods = slices.DeleteFunc(f.pods, func(p *pod) bool { return p.stopped != 0 && len(p.running) == 0 })
	return finished
}

func (f *fleet) active() []*pod {
	return slices.DeleteFunc(slices.Clone(f.pods), func(p *pod) bool { return p.stopped != 0 })
}

func (f *fleet) dispatch() {
	before, pods := len(f.backlog), f.active()
	for turn := range len(pods) * SlotsPerPod {
		p := pods[(turn+f.now+1000)%len(pods)] // The server gives each task to the poller that has waited longest.
		if len(f.backlog) > 0 && len(p.running) < SlotsPerPod && f.now-p.created >= int(StartDelay.Seconds()) {
			f.backlog[0].ends = f.now + f.backlog[0].Seconds
			p.running, f.backlog = append(p.running, f.backlog[0]), f.backlog[1:]
		}
	}
	f.dispatched = append(f.dispatched, before-len(f.backlog))
	for _, p := range pods {
		if age := f.now - p.created - int(StartDelay.Seconds()); age > 0 && age%60 == 0 {
			p.beat = autoscale.Heartbeat{Pod: p.name, At: at(f.now), Used: int32(len(p.running)), Slots: SlotsPerPod}
			p.beat.FinishRate, p.finished = float64(p.finished)/60, 0
		}
	}
	if f.now%5 == 2 {
		f.stats = autoscale.Queue{Backlog: int64(len(f.backlog)), AddRate: rate(f.added), DispatchRate: rate(f.dispatched)}
		if len(f.backlog) > 0 {
			f.stats.BacklogAge = time.Duration(f.now-f.backlog[0].queued) * time.Second
		}
	}
}

func rate(counts []int) (perSecond float64) {
	for _, count := range counts[max(0, len(counts)-30):] {
		perSecond += float64(count) / 30
	}
	return perSecond
}

// resize stops the pods named first, and then the newest, as a ReplicaSet does.
func (f *fleet) resize(wanted int, first []string) {
	f.wanted = wanted
	for range wanted - len(f.active()) {
		f.created++
		f.pods = append(f.pods, &pod{name: fmt.Sprint(f.created), created: f.now})
	}
	for pods := f.active(); len(pods) > wanted; pods = f.active() {
		i := slices.IndexFunc(pods, func(p *pod) bool { return slices.Contains(first, p.name) })
		pods[(i+len(pods))%len(pods)].stopped = f.now
	}
}

type scaler func(*fleet) (wanted int, stopFirst []string)

func rollcall() scaler {
	var tracker autoscale.Tracker
	policy := autoscale.DefaultPolicy
	policy.Max = MaxReplicas
	return func(f *fleet) (int, []string) {
		if f.now%5 != 0 {
			return f.wanted, nil
		}
		queue, pods := f.stats, autoscale.Fleet{Wanted: int32(f.wanted), Ready: int32(f.wanted), GracePeriod: GracePeriod}
		for _, p := range f.active() {
			if pods.Pods = append(pods.Pods, p.name); !p.beat.At.IsZero() {
				queue.Heartbeats = append(queue.Heartbeats, p.beat)
			}
		}
		result := tracker.Next(policy, pods, []autoscale.Queue{queue}, at(f.now))
		return int(result.Replicas), result.Stop
	}
}

// hpa follows the defaults of Kubernetes: a sync every 15 s, a tolerance of 10%, at most double or four pods in one
// sync, and down only to the largest recommendation of five minutes.
func hpa(arm Arm) scaler {
	var history []int
	return func(f *fleet) (int, []string) {
		if f.now%15 != 0 {
			return f.wanted, nil
		}
		value := float64(f.stats.Backlog)
		if arm.Metric == UsedSlots {
			value = 0
			for _, p := range f.active() {
				value += float64(p.beat.Used)
			}
		}
		pods := int(math.Ceil(value / arm.Target))
		if math.Abs(value/arm.Target/float64(f.wanted)-1) <= 0.1 {
			pods = f.wanted
		}
		history = append(history[max(0, len(history)-19):], pods)
		return max(1, min(slices.Max(history), max(2*f.wanted, 4), MaxReplicas)), nil
	}
}
