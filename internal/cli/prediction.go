package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/plan"
	"github.com/rollcall/rollcall/internal/revision"
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// prediction is what the controller would do to the Deployments. It comes from the controller's own Decide, without any
// reading from Temporal.
type prediction struct {
	*state.Snapshot
	// target has the target's Deployments as they would be, and created has all new Deployments.
	target, created []*appsv1.Deployment
	// restarted, updated, scaled and removed are names of Deployments.
	restarted, updated, scaled, removed []string
}

// childObjects are the Deployments and revisions of one object.
type childObjects struct {
	deployments appsv1.DeploymentList
	revisions   appsv1.ControllerRevisionList
}

func (c *cluster) listChildren(ctx context.Context, object *v1alpha1.WorkerDeployment) (f childObjects, err error) {
	if err := c.children(ctx, object, &f.revisions); err != nil && !apierrors.IsForbidden(err) {
		return f, err
	}
	return f, c.children(ctx, object, &f.deployments)
}

func predict(
	object *v1alpha1.WorkerDeployment, connection v1alpha1.ConnectionSpec, children childObjects, content versionedContent,
) prediction {
	now := time.Now()
	f := prediction{
		Snapshot: &state.Snapshot{StartedAt: now, Now: now, Spec: state.ParseSpec(object), StoredStatus: object.Status},
	}
	f.Settings.VersionLimit = len(children.deployments.Items) + 2 // Only the controller knows the real limit.
	f.Connections = map[state.ConnectionRef]state.Reading[v1alpha1.ConnectionSpec]{
		f.Spec.Connection: state.Found(connection, now),
	}
	f.AddDeployments(children.deployments.Items)
	revision.Load(f.Snapshot, revision.Group(children.revisions.Items), nil)
	f.Configuration = content.readings(f.Spec, now)
	f.ResolveTarget()
	byName := map[string]*appsv1.Deployment{}
	for i := range children.deployments.Items {
		byName[children.deployments.Items[i].Name] = &children.deployments.Items[i]
	}
	for _, action := range rollout.Decide(f.Snapshot).Actions {
		switch a := action.(type) {
		case plan.CreateDeployment:
			f.created, byName[a.Deployment.Name] = append(f.created, a.Deployment), a.Deployment
		case plan.UpdateDeployment:
			byName[a.To.Name] = a.To
			if !equality.Semantic.DeepEqual(a.From.Spec.Template, a.To.Spec.Template) && *a.From.Spec.Replicas > 0 {
				f.restarted = append(f.restarted, a.To.Name)
			} else {
				f.updated = append(f.updated, a.To.Name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if deployment := *byName[name]; workload.BuildOf(&deployment) == f.Target {
			deployment.APIVersion, deployment.Kind, deployment.OwnerReferences = "apps/v1", "Deployment", nil
			f.target = append(f.target, &deployment)
		}
	}
	if target := f.Version(f.Target); target != nil {
		f.resize(target)
	}
	return f
}

// resize adds scaling and removals, because Decide removes no pods without a reading from Temporal.
func (f *prediction) resize(target *state.Version) {
	for _, g := range target.Groups {
		i := slices.IndexFunc(f.Spec.Groups, func(group workload.Group) bool { return group.Name == g.Name })
		if g.Deployment == nil {
			continue
		} else if i < 0 {
			f.removed = append(f.removed, g.Deployment.Name)
		} else if replicas := f.Spec.Groups[i].Spec.Replicas; replicas != nil && g.Wanted() != *replicas {
			f.scaled = append(f.scaled, fmt.Sprintf("%s from %d to %d", g.Deployment.Name, g.Wanted(), *replicas))
		}
	}
}

// templateChanges names the fields in which the pod templates of two specs differ.
func templateChanges(before, after state.Spec) []string {
	templates := func(spec state.Spec) any {
		all := map[string]any{}
		for _, group := range spec.Groups {
			var template any
			data, _ := json.Marshal(group.Spec.Template) // It was decoded from JSON.
			_ = json.Unmarshal(data, &template)
			if group.Name == "" {
				return template
			}
			all[string(group.Name)] = template
		}
		return all
	}
	return differences("", templates(before), templates(after))
}

// differences quotes no value except an image, because an environment variable may hold a secret.
func differences(path string, before, after any) (paths []string) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, wasObject := before.(map[string]any)
	is, isObject := after.(map[string]any)
	old, wasList := before.([]any)
	now, isList := after.([]any)
	switch {
	case wasObject && isObject:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			inner := key
			if path != "" {
				inner = path + "." + key
			}
			if from, to := fmt.Sprint(was[key]), fmt.Sprint(is[key]); key == "image" && from != to {
				paths = append(paths, fmt.Sprintf("%s: %s → %s", inner, from, to))
			} else {
				paths = append(paths, differences(inner, was[key], is[key])...)
			}
		}
	case wasList && isList:
		old = append(old, make([]any, max(0, len(now)-len(old)))...)
		now = append(now, make([]any, len(old)-len(now))...)
		for i := range now {
			paths = append(paths, differences(fmt.Sprintf("%s[%d]", path, i), old[i], now[i])...)
		}
	case before == nil:
		return []string{path + ": added"}
	case after == nil:
		return []string{path + ": removed"}
	default:
		return []string{path + ": changed"}
	}
	return paths
}
