package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// planner makes the plans for a set of files.
type planner struct {
	*manifests
	// cluster is nil with --offline.
	cluster     *cluster
	shortLabels bool

	// invalid are the reasons why the files are not valid.
	invalid []error
	// remarks are the lines to print that belong to no plan.
	remarks []string
	// covered has the indexes of the other objects that a plan has read.
	covered sets.Set[int]
}

func (p *planner) planAll(ctx context.Context) (plans []objectPlan, err error) {
	p.covered = sets.New[int]()
	for _, worker := range p.workers {
		plan, err := p.plan(ctx, worker)
		if err != nil {
			return nil, explained(err)
		}
		plans = append(plans, plan)
	}
	users, err := p.usersOfSources(ctx)
	if err != nil {
		return nil, explained(err)
	}
	for _, object := range users {
		plan, err := p.plan(ctx, workerManifest{WorkerDeployment: object})
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	for _, template := range p.templatesWithoutWorker() {
		worker := workload.Worker{Namespace: template.Namespace, Name: workload.WorkerOf(template.WorkerResourceTemplate)}
		warnings, errs := p.checkTemplate(template, worker, nil)
		p.invalid = append(p.invalid, errs...)
		for _, warning := range warnings {
			p.remarks = append(p.remarks, "warning: "+warning)
		}
	}
	for _, object := range p.ours {
		if err := p.askCluster(ctx, object.Unstructured, object.errors); err != nil {
			return nil, err
		}
	}
	return plans, failedWith(p.invalid)
}

// askCluster has the API server check an object, unless something is already known to be invalid. errorsOf says where
// in the files its problems come from.
func (p *planner) askCluster(
	ctx context.Context, object client.Object, errorsOf func([]manifest.Problem,
	) []error) error {
	if p.cluster == nil || len(p.invalid) > 0 {
		return nil
	}
	problems, unchecked, err := p.cluster.dryRun(ctx, object)
	p.invalid = append(p.invalid, errorsOf(problems)...)
	if unchecked != "" {
		p.remarks = append(p.remarks, fmt.Sprintf("note: the API server did not check %s %s: %s",
			object.GetObjectKind().GroupVersionKind().Kind, object.GetName(), unchecked))
	}
	return err
}

// plan returns an error only if the cluster cannot be read. It adds the problems of the manifest to p.invalid.
func (p *planner) plan(ctx context.Context, worker workerManifest) (objectPlan, error) {
	object := worker.WorkerDeployment
	result := objectPlan{Namespace: object.Namespace, Name: object.Name}
	connection, err := p.connectionOf(ctx, object, &result)
	if err != nil {
		return result, err
	}
	live, children := explain.Worker{WorkerDeployment: &v1alpha1.WorkerDeployment{}}, childObjects{}
	if p.cluster != nil {
		stored := newWorkerObject()
		if err := client.IgnoreNotFound(p.cluster.Get(ctx, client.ObjectKeyFromObject(object), stored)); err != nil {
			return result, err
		}
		live = workerOf(stored)
		object.UID, object.Status = live.UID, live.Status
		if children, err = p.cluster.listChildren(ctx, object); err != nil {
			return result, err
		}
	}
	content, err := p.versioned(ctx, state.ParseSpec(object))
	if err != nil {
		return result, err
	}
	f, missing := predict(object, connection, children, content), []workload.Source(nil)
	if f.LacksSource() {
		// The rest of the manifest can be checked with any content.
		for _, source := range f.Pending.Missing {
			content[source], missing = &corev1.ConfigMap{}, append(missing, source)
		}
		f = predict(object, connection, children, content)
	}
	if was := live.Spec.WorkerOptions.TemporalNamespace; was != "" && was != f.Spec.Worker.TemporalNamespace {
		f.Spec.Invalid = errors.New("spec.workerOptions.temporalNamespace cannot be changed; create another WorkerDeployment")
	}
	if f.Spec.Invalid != nil {
		p.invalid = append(p.invalid, fmt.Errorf("%s: %w", object.Name, f.Spec.Invalid))
		return result, nil //nolint:nilerr // The other objects are still checked.
	}
	var rendered []runtime.Object
	invalid := len(p.invalid)
	if worker.source.path != "" { // Otherwise only its configuration is in the files.
		rendered, err = p.check(ctx, worker, f, &result)
	}
	result.Effect, result.Summary = effectUnknown, "The manifest is valid."
	if len(missing) > 0 {
		result.Summary = p.describeMissing(missing)
		return result, err
	}
	switch result.BuildID, result.Steps = f.Target, stepsOf(f.Spec); {
	case len(p.invalid) > invalid:
	case p.cluster == nil:
		result.Children = append(content.renderedSnapshots(f.Spec), rendered...)
	default:
		restarts := p.restartChanges(ctx, f, &result)
		result.Configuration = append(p.versionedChanges(ctx, f, content, live.Target().Configuration), restarts...)
		result.compare(f, object, live, len(restarts) > 0)
	}
	return result, err
}

// check validates a manifest with its templates, and returns the children of its target.
func (p *planner) check(
	ctx context.Context, worker workerManifest, f prediction, result *objectPlan,
) ([]runtime.Object, error) {
	templates := slices.DeleteFunc(slices.Clone(p.templates), func(t templateManifest) bool { return !t.isFor(worker) })
	warnings, errs := p.checkWorker(worker, f)
	for _, template := range templates {
		templateWarnings, templateErrs := p.checkTemplate(template, f.Spec.Worker, f.Spec.Groups)
		warnings, errs = append(warnings, templateWarnings...), append(errs, templateErrs...)
	}
	if result.Warnings, p.invalid = warnings, append(p.invalid, errs...); len(errs) > 0 {
		return nil, nil
	}
	return p.children(ctx, worker, templates, f)
}

// children returns the target's Deployments, each followed by its copies of the templates. It has the cluster check
// each of them.
func (p *planner) children(
	ctx context.Context, worker workerManifest, templates []templateManifest, f prediction,
) (children []runtime.Object, err error) {
	for _, group := range f.Spec.Groups {
		i := slices.IndexFunc(f.target, func(d *appsv1.Deployment) bool { return workload.GroupOf(d) == group.Name })
		if i < 0 {
			continue
		}
		deployment := f.target[i]
		children = append(children, deployment)
		err = errors.Join(err, p.askCluster(ctx, deployment, func(problems []manifest.Problem) []error {
			return worker.deploymentErrors(group, problems)
		}))
		for _, template := range templates {
			if rendered, invalid := p.renderCopy(template, f, deployment); invalid != nil {
				p.invalid = append(p.invalid, invalid)
			} else if rendered != nil {
				children = append(children, rendered.Unstructured)
				err = errors.Join(err, p.askCluster(ctx, rendered.Unstructured, template.copyErrors))
			}
		}
	}
	return children, err
}

func (p *planner) connectionOf(
	ctx context.Context, object *v1alpha1.WorkerDeployment, result *objectPlan,
) (v1alpha1.ConnectionSpec, error) {
	ref := state.ParseSpec(object).Connection
	if spec, found := p.connections[keyOf(object.Namespace, ref)]; found {
		return spec, nil
	}
	if p.cluster != nil {
		if spec, err := p.cluster.connection(ctx, object.Namespace, ref); err == nil {
			return *spec, nil
		} else if !apierrors.IsNotFound(err) {
			return v1alpha1.ConnectionSpec{}, err
		}
		result.Notes = append(result.Notes, fmt.Sprintf("%s does not exist, and nothing starts until it does.", ref))
	} else {
		result.Notes = append(result.Notes,
			fmt.Sprintf("%s is not in these files, so the printed Deployments lack its address and credentials.", ref))
	}
	return v1alpha1.ConnectionSpec{}, nil
}
