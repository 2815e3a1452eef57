package state

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/analysis"
	"github.com/rollcall/rollcall/internal/autoscale"
	"github.com/rollcall/rollcall/internal/workload"
)

const (
	defaultProgressDeadlineSeconds = 600
	shortestPause                  = 30 * time.Second
)

// ParseSpec never fails. If an object was stored under a CRD with fewer rules, Spec.Invalid says what to correct.
func ParseSpec(wd *v1alpha1.WorkerDeployment) Spec {
	in := wd.Spec
	var p specParser
	groups := p.groups(in)
	spec := Spec{
		Worker: workload.Worker{
			Namespace: wd.Namespace, Name: wd.Name, UID: wd.UID, TemporalNamespace: in.WorkerOptions.TemporalNamespace,
		},
		Generation:     wd.Generation,
		Connection:     ParseConnectionRef(in.WorkerOptions.ConnectionRef),
		SharedLabels:   in.DeploymentLabels,
		CustomBuildID:  BuildID(in.WorkerOptions.UnsafeCustomBuildID),
		Strategy:       in.Rollout.Strategy,
		Steps:          p.steps(in.Rollout),
		IgnoredQueues:  ptr.Deref(in.WorkerOptions.IgnoreTaskQueues, nil),
		Gate:           p.gate("spec.rollout.gate", in.Rollout.Gate, 0),
		Analysis:       p.analysis(in.Rollout),
		Health:         ptr.Deref(in.Health, v1alpha1.Health{}),
		RollbackWindow: p.duration("spec.rollout.rollbackWindow", cmp.Or(in.Rollout.RollbackWindow, "1h")),
		ScaledownDelay: p.duration("spec.sunset.scaledownDelay", cmp.Or(in.Sunset.ScaledownDelay, "1h")),
		DeleteDelay:    p.duration("spec.sunset.deleteDelay", cmp.Or(in.Sunset.DeleteDelay, "24h")),
		WakeOnQuery:    in.Sunset.WakeOnQuery,
	}
	spec.setGroups(groups)
	p.configuration(in.Configuration, &spec)
	for _, group := range spec.Groups {
		spec.ProgressDeadline = max(spec.ProgressDeadline, time.Duration(*group.Spec.ProgressDeadlineSeconds)*time.Second)
	}
	spec.autoscaling = p.autoscaling(spec.Groups)
	spec.warnings = append(ignoredFields(in), mutableImageTags(spec.Groups)...)
	spec.Invalid, spec.deletionPolicy = errors.Join(p.errs...), cmp.Or(in.Sunset.DeletionPolicy, v1alpha1.DeletionDrain)
	return spec.With(&wd.ObjectMeta)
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

func (p *specParser) gate(field string, in *v1alpha1.Gate, step Percent) *Gate {
	if in == nil {
		return nil
	}
	timeout, err := cmp.Or(in.Timeout, "1h").Parse()
	if err != nil || timeout < time.Second {
		p.refuse(field+".timeout", "must be a duration of at least 1s, such as 5m")
	}
	return &Gate{Gate: *in, Step: step, Field: field, RunTimeout: timeout, Queues: ptr.Deref(in.TaskQueues, nil)}
}

// analysis leaves out the checks and the workflow types that it rejects, so that a running ramp is still analysed.
func (p *specParser) analysis(in v1alpha1.Rollout) *analysis.Policy {
	policy := analysis.NewPolicy(in)
	if policy == nil {
		return nil
	}
	if after := in.Analysis.AfterPromotion; after != "" {
		policy.AfterPromotion = p.duration("spec.rollout.analysis.afterPromotion", after)
	}
	for i, check := range in.Analysis.Checks {
		parsed, err := analysis.ParseCheck(check)
		if err != nil {
			p.errs = append(p.errs, fmt.Errorf("spec.rollout.analysis.checks[%d].%w", i, err))
			continue
		}
		policy.Checks = append(policy.Checks, parsed)
	}
	listed := policy.IgnoredTypes
	policy.IgnoredTypes = nil
	for i, name := range listed {
		if Searchable(name) {
			policy.IgnoredTypes = append(policy.IgnoredTypes, name)
		} else {
			p.refuse(fmt.Sprintf("spec.rollout.analysis.ignoreWorkflowTypes[%d]", i),
				fmt.Sprintf("%.100q %s; remove it", name, NotSearchable))
		}
	}
	return policy
}

// autoscaling returns nil if no group has it.
func (p *specParser) autoscaling(groups []workload.Group) (policies map[workload.GroupName]autoscale.Policy) {
	for _, group := range groups {
		in, policy := group.Autoscaling, autoscale.DefaultPolicy
		if in == nil {
			continue
		}
		duration := func(field string, text v1alpha1.Duration, otherwise time.Duration) time.Duration {
			if text == "" {
				return otherwise
			}
			return p.duration("autoscaling."+field, text)
		}
		policy.Min, policy.Max = ptr.Deref(in.MinReplicas, policy.Min), in.MaxReplicas
		policy.SlotsPerPod, policy.RecommendOnly = ptr.Deref(in.SlotsPerPod, 0), !group.ScaledByRollcall()
		if percent := in.TargetUtilizationPercentage; percent != nil {
			policy.Utilization = float64(*percent) / 100
		}
		policy.DrainTime = max(duration("drainTime", in.DrainTime, policy.DrainTime), time.Second)
		policy.Window = duration("stabilizationWindow", in.StabilizationWindow, policy.Window)
		policy.IdleTimeout = duration("idleTimeout", in.IdleTimeout, policy.IdleTimeout)
		if policy.Max < max(policy.Min, 1) || policy.Utilization <= 0 {
			p.refuse("autoscaling", "needs a maxReplicas of at least 1 and at least minReplicas, and a utilization above 0")
		}
		if policies == nil {
			policies = map[workload.GroupName]autoscale.Policy{}
		}
		policies[group.Name] = policy
	}
	return policies
}

// groups returns nil if a group has no container.
func (p *specParser) groups(in v1alpha1.WorkerDeploymentSpec) []workload.Group {
	groups := ParseGroups(in)
	if slices.ContainsFunc(groups, func(g workload.Group) bool { return len(g.Spec.Template.Spec.Containers) == 0 }) {
		p.refuse("the pod template", "needs at least one container")
		return nil
	}
	return groups
}

// ParseGroups reads the three forms of a spec: template, deployment and workerGroups. It sorts the groups by name.
func ParseGroups(in v1alpha1.WorkerDeploymentSpec) (groups []workload.Group) {
	for field, form := range groupForms(in) {
		group := workload.Group{
			Name: workload.GroupName(form.Name), Field: field, Spec: withDefaults(form.Deployment),
			Labels: labels.Merge(in.DeploymentLabels, form.DeploymentLabels),
		}
		if draining := cmp.Or(form.DrainingDeployment, in.DrainingDeployment); draining != nil {
			group.DrainingReplicas = draining.Replicas
		}
		if group.Autoscaling = form.Autoscaling; form.Autoscaling == nil && (form.Name == "" || group.Spec.Replicas == nil) {
			group.Autoscaling = in.Autoscaling
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b workload.Group) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// groupForms yields each group as it is written, with the path of its Deployment's settings.
func groupForms(in v1alpha1.WorkerDeploymentSpec) iter.Seq2[string, v1alpha1.WorkerGroup] {
	return func(yield func(string, v1alpha1.WorkerGroup) bool) {
		switch {
		case len(in.WorkerGroups) > 0:
			for i, group := range in.WorkerGroups {
				if !yield(fmt.Sprintf("spec.workerGroups[%d].deployment", i), group) {
					return
				}
			}
		case in.Deployment != nil:
			yield("spec.deployment", v1alpha1.WorkerGroup{Deployment: *in.Deployment})
		default:
			yield("spec", v1alpha1.WorkerGroup{Deployment: v1alpha1.DeploymentSpec{
				Template: ptr.Deref(in.Template, corev1.PodTemplateSpec{}), Replicas: in.Replicas,
				MinReadySeconds: in.MinReadySeconds, ProgressDeadlineSeconds: in.ProgressDeadlineSeconds,
			}})
		}
	}
}

// withDefaults applies the API server's defaults, so that the result can be compared with a stored Deployment.
func withDefaults(in v1alpha1.DeploymentSpec) appsv1.DeploymentSpec {
	strategy := *in.Strategy.DeepCopy()
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		rolling, quarter := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), new(intstr.FromString("25%"))
		strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxSurge: cmp.Or(rolling.MaxSurge, quarter), MaxUnavailable: cmp.Or(rolling.MaxUnavailable, quarter),
		}
	}
	return appsv1.DeploymentSpec{
		Template: in.Template, Replicas: in.Replicas, Strategy: strategy, MinReadySeconds: in.MinReadySeconds,
		Paused:                  in.Paused,
		RevisionHistoryLimit:    cmp.Or(in.RevisionHistoryLimit, ptr.To[int32](10)),
		ProgressDeadlineSeconds: cmp.Or(in.ProgressDeadlineSeconds, ptr.To[int32](defaultProgressDeadlineSeconds)),
	}
}

// steps returns nil unless the strategy is Progressive.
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
		if (err != nil || pause < shortestPause) && (step.PauseDuration != "" || step.Approval == nil) {
			p.refuse(field+".pauseDuration", "must be a duration of at least 30s in the units s, m, h or d, such as 5m")
		}
		steps, last = append(steps, Step{share, pause, p.gate(field+".gate", step.Gate, share), step.Approval}), share
	}
	return steps
}
