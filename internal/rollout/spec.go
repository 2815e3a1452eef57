package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

// BuildID names a version.
type BuildID = workload.BuildID

// Spec is a WorkerDeployment's spec, parsed and with its defaults.
type Spec struct {
	Worker     workload.Worker
	Generation int64
	Connection ConnectionRef

	// Invalid says why the rest cannot be used. Nothing is rolled out or retired while it is set.
	Invalid error

	Groups           []workload.Group
	CustomBuildID    BuildID
	Strategy         v1alpha1.Strategy
	Steps            []Step
	Gate             *v1alpha1.Gate
	RollbackWindow   time.Duration
	ProgressDeadline time.Duration
	ScaledownDelay   time.Duration
	DeleteDelay      time.Duration
}

// ConnectionRef names a Connection.
type ConnectionRef struct {
	Name string `json:"name"`
}

func (r ConnectionRef) String() string { return fmt.Sprintf("Connection %q", r.Name) }

// Step is a share of the traffic, held for a time.
type Step struct {
	Share Percent
	Pause time.Duration
}

const (
	defaultProgressDeadlineSeconds = 600
	shortestPause                  = 30 * time.Second
)

// ParseSpec never fails: an object stored under a looser CRD gets a Spec whose Invalid says what to
// correct.
func ParseSpec(wd *v1alpha1.WorkerDeployment) Spec {
	in := wd.Spec
	var p specParser
	spec := Spec{
		Worker: workload.Worker{
			Namespace: wd.Namespace, Name: wd.Name, UID: wd.UID, TemporalNamespace: in.WorkerOptions.TemporalNamespace,
		},
		Generation:       wd.Generation,
		Connection:       ConnectionRef{Name: in.WorkerOptions.ConnectionRef.Name},
		Groups:           p.groups(in),
		CustomBuildID:    BuildID(in.WorkerOptions.UnsafeCustomBuildID),
		Strategy:         in.Rollout.Strategy,
		Steps:            p.steps(in.Rollout),
		Gate:             in.Rollout.Gate,
		RollbackWindow:   p.duration("spec.rollout.rollbackWindow", cmp.Or(in.Rollout.RollbackWindow, "1h")),
		ProgressDeadline: time.Duration(ptr.Deref(in.ProgressDeadlineSeconds, defaultProgressDeadlineSeconds)) * time.Second,
		ScaledownDelay:   p.duration("spec.sunset.scaledownDelay", cmp.Or(in.Sunset.ScaledownDelay, "1h")),
		DeleteDelay:      p.duration("spec.sunset.deleteDelay", cmp.Or(in.Sunset.DeleteDelay, "24h")),
	}
	spec.Invalid = errors.Join(p.errs...)
	return spec
}

type specParser struct{ errs []error }

func (p *specParser) refuse(field, why string) {
	p.errs = append(p.errs, fmt.Errorf("%s: %s", field, why))
}

func (p *specParser) duration(field string, text v1alpha1.Duration) time.Duration {
	d, err := text.Parse()
	if err != nil {
		p.refuse(field, err.Error())
	}
	return d
}

func (p *specParser) groups(in v1alpha1.WorkerDeploymentSpec) []workload.Group {
	if in.Template == nil || len(in.Template.Spec.Containers) == 0 {
		p.refuse("spec.template", "needs at least one container")
		return nil
	}
	return []workload.Group{{Spec: appsv1.DeploymentSpec{
		Template:                *in.Template,
		Replicas:                in.Replicas,
		MinReadySeconds:         in.MinReadySeconds,
		ProgressDeadlineSeconds: cmp.Or(in.ProgressDeadlineSeconds, ptr.To[int32](defaultProgressDeadlineSeconds)),
	}}}
}

// steps returns none unless the strategy is Progressive.
func (p *specParser) steps(in v1alpha1.Rollout) []Step {
	switch in.Strategy {
	case v1alpha1.StrategyManual, v1alpha1.StrategyAllAtOnce:
		return nil
	case v1alpha1.StrategyProgressive:
	default:
		p.refuse("spec.rollout.strategy", "must be Manual, AllAtOnce or Progressive")
		return nil
	}
	if len(in.Steps) == 0 {
		p.refuse("spec.rollout.steps", "the strategy Progressive needs at least one step")
	}
	var steps []Step
	var last Percent
	for i, step := range in.Steps {
		field := fmt.Sprintf("spec.rollout.steps[%d]", i)
		share := Percent(step.RampPercentage)
		if share <= last || share >= All {
			p.refuse(field+".rampPercentage", "must be from 1 to 99, and above the step before")
		}
		pause, err := step.PauseDuration.Parse()
		if err != nil || pause < shortestPause {
			p.refuse(field+".pauseDuration", "must be a duration of at least 30s, such as 5m")
		}
		steps, last = append(steps, Step{share, pause}), share
	}
	return steps
}

// group returns nil for a group that only older versions have.
func (s Spec) group(name workload.GroupName) *workload.Group {
	for i := range s.Groups {
		if s.Groups[i].Name == name {
			return &s.Groups[i]
		}
	}
	return nil
}

func (s Spec) manual() bool { return s.Strategy == v1alpha1.StrategyManual }
