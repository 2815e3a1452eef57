package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/pkg/dependency"
)

func (in *Stored) dependsOn() []dependency.Reference {
	var spec struct {
		DependsOn []dependency.Reference `json:"dependsOn"`
	}
	_ = json.Unmarshal(in.Spec, &spec) // It holds only strings; what is unreadable stays empty.
	return spec.DependsOn
}

// dependencies returns those of the spec and the annotation, each once, and what is wrong with the
// annotation.
func (in *Stored) dependencies(specified []dependency.Reference) ([]dependency.Reference, error) {
	annotated, err := dependency.FromAnnotation(in)
	var refs []dependency.Reference
	for _, ref := range slices.Concat(specified, annotated) {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

func (p *pass) readDependencies(ctx context.Context) (all []rollout.Dependency) {
	refs, err := p.object.dependencies(p.memory.dependsOn)
	found := p.tracker.Check(ctx, client.ObjectKeyFromObject(p.object), refs...)
	if err != nil {
		found = append(found, dependency.Malformed(err))
	}
	for _, r := range found {
		if cycle := p.cycleThrough(ctx, r.Reference, []string{p.object.Name}, map[string]bool{}); cycle != nil {
			r.Status, r.Reason = metav1.ConditionFalse, string(v1alpha1.ReasonDependencyCycle)
			r.Message = fmt.Sprintf("The dependencies form a cycle: %s. Remove one of them.", strings.Join(cycle, " -> "))
		}
		if r.Reason == dependency.ReasonForbidden {
			r.Message += ` A ClusterRole with the label rollcall.dev/dependency: "true" does that.`
		}
		all = append(all, rollout.Dependency{
			Key:       r.Reference.GroupKind().String() + "/" + r.Reference.Name,
			Readiness: r.Condition(string(v1alpha1.ConditionDependenciesReady)),
			Finished:  r.Finished,
			Absent:    r.Reason == dependency.ReasonDoesNotExist,
			Seen:      !slices.Contains([]string{dependency.ReasonDoesNotExist, dependency.ReasonGetFailed, dependency.ReasonForbidden}, r.Reason),
		})
	}
	return all
}

// recallFinishedJobs keeps a Job complete until the target's record says so. The tracker tells only once of
// one that its TTL has removed, and the pass that it tells may store nothing.
func (p *pass) recallFinishedJobs() {
	s, unsaved := p.snapshot, map[string]rollout.BuildID{}
	target := s.Version(s.Target)
	for i := range s.Dependencies {
		job := &s.Dependencies[i]
		build, seen := p.memory.finishedJobs[job.Key]
		seen = seen && !job.Seen && (build == s.Target || build == "" || s.Target == "")
		if !job.Finished && !seen || target != nil && slices.Contains(target.Record.FinishedJobs, job.Key) {
			continue
		}
		if unsaved[job.Key] = cmp.Or(s.Target, build); job.Absent {
			job.Finished, job.Readiness.Status = true, metav1.ConditionTrue
		}
	}
	p.memory.finishedJobs = unsaved
}

// cycleThrough returns the names along a way from the end of path, through ref, back to its start.
func (p *pass) cycleThrough(ctx context.Context, ref dependency.Reference, path []string, visited map[string]bool) []string {
	if ref.GroupKind() != workerDeploymentKind.GroupKind() || visited[ref.Name] {
		return nil
	}
	visited[ref.Name], path = true, append(slices.Clone(path), ref.Name)
	if ref.Name == path[0] {
		return path
	}
	var next Stored
	if p.cached.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: ref.Name}, &next, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	onward, _ := next.dependencies(next.dependsOn()) // A malformed annotation leads nowhere.
	for _, ref := range onward {
		if cycle := p.cycleThrough(ctx, ref, path, visited); cycle != nil {
			return cycle
		}
	}
	return nil
}
