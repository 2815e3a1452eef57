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
	"github.com/rollcall/rollcall/internal/rollout"
	"github.com/rollcall/rollcall/internal/workload"
)

// prediction is what the controller would do to the Deployments. It comes from the controller's own
// decision, made without Temporal.
type prediction struct {
	*rollout.Snapshot
	created []*appsv1.Deployment
	// restarted, updated, scaled and removed are names of Deployments.
	restarted, updated, scaled, removed []string
}

// family is the children of one object.
type family struct {
	deployments appsv1.DeploymentList
	revisions   appsv1.ControllerRevisionList
}

func (c *cluster) listChildren(ctx context.Context, object *v1alpha1.WorkerDeployment) (f family, err error) {
	if err := c.children(ctx, object, &f.revisions); err != nil && !apierrors.IsForbidden(err) {
		return f, err
	}
	return f, c.children(ctx, object, &f.deployments)
}

func predict(object *v1alpha1.WorkerDeployment, connection v1alpha1.ConnectionSpec, children family) prediction {
	now := time.Now()
	f := prediction{Snapshot: &rollout.Snapshot{StartedAt: now, Now: now, Spec: rollout.ParseSpec(object), StoredStatus: object.Status}}
	f.Settings.VersionLimit = len(children.deployments.Items) + 2 // Ours is the controller's to know.
	f.Connections = map[rollout.ConnectionRef]rollout.Reading[v1alpha1.ConnectionSpec]{f.Spec.Connection: rollout.Found(connection, now)}
	f.AddChildren(rollout.GroupRevisions(children.revisions.Items), children.deployments.Items, nil, nil)
	for _, action := range rollout.Decide(f.Snapshot).Actions {
		switch a := action.(type) {
		case rollout.CreateDeployment:
			a.Deployment.APIVersion, a.Deployment.Kind, a.Deployment.OwnerReferences = "apps/v1", "Deployment", nil
			f.created = append(f.created, a.Deployment)
		case rollout.UpdateDeployment:
			if !equality.Semantic.DeepEqual(a.From.Spec.Template, a.To.Spec.Template) && *a.From.Spec.Replicas > 0 {
				f.restarted = append(f.restarted, a.To.Name)
			} else {
				f.updated = append(f.updated, a.To.Name)
			}
		}
	}
	if target := f.Version(f.Target); target != nil {
		f.resize(target)
	}
	return f
}

// resize adds what the decision leaves out, which without Temporal takes no pod away.
func (f *prediction) resize(target *rollout.Version) {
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
func templateChanges(before, after rollout.Spec) []string {
	templates := func(spec rollout.Spec) any {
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

// differences quotes no value but an image, since a variable may hold a secret.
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
		old, now = append(old, make([]any, max(0, len(now)-len(old)))...), append(now, make([]any, max(0, len(old)-len(now)))...)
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
