package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/manifest"
	"github.com/rollcall/rollcall/internal/state"
	"github.com/rollcall/rollcall/internal/workload"
)

// checkWorker validates the Deployments that a WorkerDeployment describes, and returns the warnings about its spec.
func (p *planner) checkWorker(worker workerManifest, f prediction) (warnings []string, errs []error) {
	for _, warning := range f.Warnings() {
		warnings = append(warnings, worker.source.describe(warning.Field, warning.Message))
	}
	for _, group := range f.Spec.Groups {
		connection := f.Connections[f.Spec.Connection].Value
		deployment := f.Spec.Worker.Render(f.Target, group, connection)
		if connection.HostPort == "" { // The Connection is unknown, and may add volumes that the template mounts.
			workload.AddConnectionVolumes(&deployment.Spec.Template.Spec)
		}
		errs = append(errs, worker.deploymentErrors(group, manifest.CheckDeployment(deployment))...)
	}
	for _, group := range state.ParseGroups(worker.Spec) { // These name the sources, and not their snapshots.
		warnings = append(warnings, p.renamedSources(worker, group)...)
	}
	return warnings, errs
}

// deploymentErrors reports the problems of a group's Deployment at the fields of the manifest that they come from.
func (w workerManifest) deploymentErrors(group workload.Group, problems []manifest.Problem) []error {
	for i, problem := range problems {
		if inSpec, found := strings.CutPrefix(problem.Field, "spec"); found {
			problems[i].Field = group.Field + inSpec
		} else if strings.HasPrefix(problem.Field, "metadata.labels") {
			problems[i].Field = "spec.deploymentLabels"
		}
	}
	return w.source.errors(problems)
}

// copyErrors reports the problems of a copy at the fields of its template.
func (t templateManifest) copyErrors(problems []manifest.Problem) []error {
	for i, problem := range problems {
		problems[i].Field = strings.TrimSuffix("spec.template."+problem.Field, ".")
	}
	return t.source.errors(problems)
}

// renamedSources warns of a ConfigMap or Secret that the files have only under a longer name. That is what Kustomize
// leaves behind if it does not know where a WorkerDeployment refers to one.
func (p *planner) renamedSources(worker workerManifest, group workload.Group) (warnings []string) {
	for _, needed := range workload.RequiredSources(&group.Spec.Template.Spec) {
		var similar []string
		for _, other := range p.others {
			if other.GetKind() == string(needed.Kind) && strings.Contains("-"+other.GetName()+"-", "-"+needed.Name+"-") {
				similar = append(similar, other.GetName())
			}
		}
		if len(similar) > 0 && !slices.Contains(similar, needed.Name) {
			warnings = append(warnings, worker.source.describe(group.Field+".template", fmt.Sprintf(
				"It needs %s, but these files have only %q. If Kustomize renamed it, add Rollcall's Kustomize component.",
				needed.Object(), similar[0])))
		}
	}
	return slices.Compact(warnings)
}

// checkTemplate validates a template, and returns the warnings about it. If its WorkerDeployment is not in the files,
// there are no groups.
func (p *planner) checkTemplate(
	template templateManifest, worker workload.Worker, groups []workload.Group,
) (warnings []string, errs []error) {
	rendered, err := workload.RenderResource(template.WorkerResourceTemplate, workload.Place{Worker: worker},
		p.shortLabels)
	if err == nil {
		err = cmp.Or(manifest.CheckResource(rendered.Unstructured),
			workload.CheckNoSecondAutoscaler(template.Spec, rendered, groups))
	}
	if err != nil {
		message := strings.TrimPrefix(err.Error(), "spec.template ")
		return nil, []error{errors.New(template.source.describe("spec.template", message))}
	}
	for _, warning := range workload.TemplateWarnings(template.Spec, rendered, groups) {
		text := template.source.describe(warning.Field, warning.Message)
		if warning.Reason == v1alpha1.ReasonMinReplicasZero {
			errs = append(errs, errors.New(text))
		} else {
			warnings = append(warnings, text)
		}
	}
	if err := workload.CheckGroups(template.Spec, groups, nil); err != nil && len(groups) > 0 {
		warnings = append(warnings, template.source.describe("spec", fmt.Sprintf("In this version, %v.", err)))
	}
	return warnings, errs
}

// renderCopy returns a template's resource for one Deployment of the target. It is nil if that Deployment gets none.
func (p *planner) renderCopy(
	template templateManifest, f prediction, deployment *appsv1.Deployment,
) (*workload.Resource, error) {
	place := workload.Place{
		Worker: f.Spec.Worker, Build: f.Target, Group: workload.GroupOf(deployment), Deployment: deployment.Name,
	}
	if workload.DecideResource(template.Spec, false, workload.Host{Place: place}) == workload.ResourceUnwanted {
		return nil, nil
	}
	rendered, err := workload.RenderResource(template.WorkerResourceTemplate, place, p.shortLabels)
	if err != nil {
		return nil, errors.New(template.source.describe("spec.template", strings.TrimPrefix(err.Error(), "spec.template ")))
	}
	rendered.SetOwnerReferences(nil)
	return &rendered, nil
}

// skipped names everything in the files that no plan covers.
func (p *planner) skipped() (lines []string) {
	for _, path := range p.unread {
		lines = append(lines, path+": it is not a .yaml, .yml or .json file")
	}
	for i, other := range p.others {
		if p.covered.Has(i) {
			continue
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s %s (%s)", other.path, other.Line(""), other.GetKind(),
			other.GetName(), other.GetAPIVersion()))
	}
	for _, template := range p.templatesWithoutWorker() {
		lines = append(lines, fmt.Sprintf("%s:%d: the copies of WorkerResourceTemplate %s, because WorkerDeployment %s/%s "+
			"is not in these files", template.source.path, template.source.Line(""), template.Name, template.Namespace,
			workload.WorkerOf(template.WorkerResourceTemplate)))
	}
	return lines
}

func (t templateManifest) isFor(worker workerManifest) bool {
	return t.Namespace == worker.Namespace && workload.WorkerOf(t.WorkerResourceTemplate) == worker.Name
}

func (m *manifests) templatesWithoutWorker() []templateManifest {
	return slices.DeleteFunc(slices.Clone(m.templates), func(t templateManifest) bool {
		return slices.ContainsFunc(m.workers, t.isFor)
	})
}
