package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	api "go.temporal.io/api/workflowservice/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/controller"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/test/model"
)

// ledger is what the checks know. They go by the models, and not by what the controller believes.
type ledger struct {
	pinned   []*model.Workflow
	requests []rollout.Request
	// wasCurrent has the versions that a rollback may go to without gate or steps.
	wasCurrent map[string]bool
	// shortcuts counts the steps of each version that ended early, and the Manual rollouts that went live.
	shortcuts map[string]int
	writes    int

	// Of the pass under way: whether it met any fault, whether it read the routing, whether it failed to,
	// and whether its cache was behind.
	troubled, described, blind, stale bool
	passBegan                         time.Time
}

func (w *world) require(holds bool, promise int, format string, args ...any) {
	if !holds && !w.failed {
		w.failed = true
		w.note("PROMISE %d IS BROKEN: %s", promise, fmt.Sprintf(format, args...))
	}
}

func (w *world) beforePass() {
	w.troubled, w.described, w.blind, w.stale, w.passBegan = false, false, false, len(w.news) > 0, time.Now()
}

// withheld reports whether a verdict or an abort of a build has been stored.
func (w *world) withheld(build string) bool {
	for _, revision := range all[*appsv1.ControllerRevision](w.live) {
		if record := rollout.RecordOf(revision); string(workload.BuildOf(revision)) == build && w.newest(revision) {
			return record.Steering.Aborted || record.Verdict != nil
		}
	}
	return false
}

func (w *world) newest(revision *appsv1.ControllerRevision) bool {
	return !slices.ContainsFunc(all[*appsv1.ControllerRevision](w.live), func(other *appsv1.ControllerRevision) bool {
		return workload.BuildOf(other) == workload.BuildOf(revision) && other.Revision > revision.Revision
	})
}

func (w *world) afterPass(err error) {
	routing := w.routing()
	if err != nil || w.troubled || w.stale || !w.described || w.object() == nil || routing.Ramping == "" ||
		routing.Manager == "a-person" || w.spec.Rollout.Strategy == v1alpha1.StrategyManual || w.nextLook < time.Second {
		return
	}
	w.require(routing.Ramping == w.specified && !w.withheld(routing.Ramping), 4, "a ramp is left on %s", routing.Ramping)
}

func (w *world) checkTemporalWrite(request any, before model.Routing) {
	after := w.routing()
	switch r := request.(type) {
	case *api.SetWorkerDeploymentCurrentVersionRequest:
		w.note("  makes %q current", r.BuildId)
		w.checkGrowth(r.BuildId, before)
		w.wasCurrent[r.BuildId] = true
	case *api.SetWorkerDeploymentRampingVersionRequest:
		w.note("  ramps %q to %g%%", r.BuildId, r.Percentage)
		w.checkGrowth(r.BuildId, before)
	case *api.DeleteWorkerDeploymentVersionRequest:
		w.note("  deletes the record of %s", r.DeploymentVersion.BuildId)
		w.checkRemoval(r.DeploymentVersion.BuildId)
	case *api.SetWorkerDeploymentManagerRequest:
		w.require(before.Manager != "a-person", 3, "the manager identity is taken from a person, by %s", after.Manager)
	case *api.StartWorkflowExecutionRequest:
		w.note("  starts %s", r.WorkflowId)
	}
}

func (w *world) asked(verb v1alpha1.Verb, build string) (count int) {
	for _, request := range w.requests {
		if request.Verb == verb && string(request.Build) == build {
			if count++; request.Full {
				count += 10
			}
		}
	}
	return count
}

func (w *world) checkGrowth(build string, before model.Routing) {
	if build == "" {
		return
	}
	w.require(w.described && !w.blind, 3, "traffic grows toward %s without a direct read of the routing", build)
	w.require(slices.ContainsFunc(all[*corev1.Pod](w.cached), func(pod *corev1.Pod) bool {
		return pod.Labels[workload.LabelBuildID] == build && len(pod.Status.Conditions) > 0 && !w.temporal.LastPoll(version(build)).Before(pod.CreationTimestamp.Time)
	}), 1, "traffic grows toward %s, which has no ready pod that may have polled", build)
	w.require(w.passBegan.Sub(w.temporal.LastPoll(version(build))) < freshness, 1, "traffic grows toward %s, which has not polled lately", build)
	if build != w.specified {
		w.require(w.asked(v1alpha1.VerbRollback, w.specified) > 0, 4, "traffic grows toward %s, which is not wanted", build)
		return
	}
	w.require(!w.withheld(build), 4, "traffic grows toward %s, which was taken out of service", build)
	if w.wasCurrent[build] {
		return // It may be a rollback.
	}
	w.require(w.dependencyReady, 4, "traffic grows toward %s past a dependency", build)
	w.require(w.spec.Rollout.Gate == nil || slices.ContainsFunc(w.temporal.Workflows("default"), func(gate *model.Workflow) bool {
		return gate.Build == build && strings.HasPrefix(gate.ID, "test-") && gate.Status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
	}), 4, "traffic grows toward %s past its gate", build)
	for _, revision := range all[*appsv1.ControllerRevision](w.live) {
		if revision.Labels[workload.LabelName] == name && string(workload.BuildOf(revision)) == build {
			w.require(!rollout.RecordOf(revision).Steering.Paused, 4, "traffic grows toward %s, whose pause is on record", build)
		}
	}
	if status := w.object().Status; status.ObservedGeneration == w.object().Generation && !rollout.Unanswered(w.object().Annotations, status.Answers) {
		w.require(meta.FindStatusCondition(status.Conditions, "Progressing").Reason != "Paused", 4, "traffic grows toward %s during a pause", build)
	}
	strategy := w.spec.Rollout.Strategy
	if early := before.Ramping == build && before.Share != 30 && time.Since(before.ShareSince) < time.Minute; strategy == v1alpha1.StrategyManual || strategy == v1alpha1.StrategyProgressive && early {
		w.shortcuts[build]++
		w.require(w.shortcuts[build] <= w.asked(v1alpha1.VerbPromote, build), 7, "%s is promoted more often than anybody asked", build)
	}
}

func (w *world) checkRemoval(build string) {
	w.require(w.described && !w.blind, 3, "%s is stopped or removed without a direct read of the routing", build)
	w.require(!slices.ContainsFunc(w.pinned, func(workflow *model.Workflow) bool { return workflow.Build == build }), 2, "%s is stopped or removed under a pinned workflow", build)
	if routing := w.routing(); !w.troubled {
		w.require(build != routing.Current && build != routing.Ramping, 2, "%s is stopped or removed while it has traffic", build)
	}
}

// checkKubernetesWrite has no before for a creation, and no after for a deletion.
func (w *world) checkKubernetesWrite(before, after client.Object) {
	switch object := cmp.Or(after, before).(type) {
	case *appsv1.Deployment:
		was, _ := before.(*appsv1.Deployment)
		if object.Labels[workload.LabelName] != name {
			return
		}
		w.note("  writes %s: exists %t, replicas %d", object.Name, after != nil, *object.Spec.Replicas)
		if after == nil || was != nil && *object.Spec.Replicas == 0 && *was.Spec.Replicas > 0 {
			w.checkRemoval(object.Labels[workload.LabelBuildID])
		}
		w.require(was == nil || reflect.DeepEqual(was.Spec.Template, object.Spec.Template), 9, "the pods of %s are restarted", object.Name)
	case *controller.Stored:
		was := before.(*controller.Stored)
		w.require(bytes.Equal(was.Spec, object.Spec) && maps.Equal(was.Annotations, object.Annotations), 9, "the spec is written")
		if object.Name == name && len(was.Finalizers) == len(object.Finalizers) {
			w.checkStatus(was, object)
		}
	case *corev1.Event:
		if object.InvolvedObject.Name == name {
			w.note("  announces %s: %s", object.Reason, object.Message)
		}
	}
}

func (w *world) checkStatus(was, is *controller.Stored) {
	ready := ptr.Deref(meta.FindStatusCondition(is.Status.Conditions, "Ready"), metav1.Condition{})
	w.note("  reports Ready=%s %s: %s", ready.Status, ready.Reason, ready.Message)
	w.require(!reflect.DeepEqual(was.Status, is.Status), 5, "a status is written that has not changed")
	err := report.Conditions.Check(is.Status.Conditions, is.Generation)
	w.require(err == nil && is.Status.ObservedGeneration == is.Generation, 6, "the conditions break the rules: %v", err)
	if ready.Status == metav1.ConditionTrue && w.described && !w.troubled {
		w.require(w.routing().Current == w.specified && w.dependencyReady, 6, "Ready is True, and %q is current", w.routing().Current)
		w.require(w.passBegan.Sub(w.temporal.LastPoll(version(w.specified))) < 2*freshness+model.DefaultTimings.PollerTTL || ready.LastTransitionTime.Time.Before(w.passBegan.Add(-time.Second)) ||
			meta.FindStatusCondition(is.Status.Conditions, "Available").Reason == "ScaledToZero", 6, "Ready turns True, and nobody polls")
	}
	w.require(!strings.Contains(ready.Message, neighbour), 8, "a neighbour's fault shows")
}
