package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
)

// workerView is the data of all three tabs of a worker.
type workerView struct {
	Detail
	Options
	Tab string
	Now time.Time
}

type message struct{ Title, Text string }

func (s *server) workerPage(tab string) pageFunc {
	return func(ctx context.Context, r *http.Request) page {
		key := keyOf(r)
		detail, err := s.cluster.Detail(ctx, key)
		p := page{Title: key.String(), template: "message"}
		switch {
		case errors.Is(err, ErrNotFound):
			p.status, p.data = http.StatusNotFound, message{"There is no worker " + key.String(), "It may have been deleted."}
		case errors.Is(err, ErrForbidden):
			p.status, p.data = http.StatusForbidden, message{
				"You may not see " + key.String(), "Ask for the role view in the namespace " + key.Namespace + ".",
			}
		case err != nil:
			p.status, p.template, p.Stale = http.StatusBadGateway, "", cannotRead(err)
		default:
			p.template, p.data = "worker", workerView{detail, s.Options, tab, time.Now()}
		}
		return p
	}
}

// Path is the address of the first tab.
func (v workerView) Path() string { return "/workers/" + v.Namespace + "/" + v.Name }

// Tone is that of the worker's row in the fleet.
func (v workerView) Tone() explain.Tone { return toneOf(v.Worker) }

type button struct {
	explain.Action
	// Address is where the request goes.
	Address string
}

// Buttons keeps the actions that the user may take.
func (v workerView) Buttons(actions []explain.Action) (buttons []button) {
	for _, action := range actions {
		if !v.ReadOnly && v.MaySteer && (v.MayApprove || action.Request.Verb != v1alpha1.VerbPromote) {
			buttons = append(buttons, button{action, v.Path() + "/requests"})
		}
	}
	return buttons
}

type workflowLink struct{ ID, Address string }

// Workflow has no address unless Temporal's UI is configured.
func (v workerView) Workflow(id string) workflowLink {
	if v.TemporalUI == "" {
		return workflowLink{ID: id}
	}
	namespace := url.PathEscape(v.Spec.WorkerOptions.TemporalNamespace)
	return workflowLink{id, v.TemporalUI + "/namespaces/" + namespace + "/workflows/" + url.PathEscape(id)}
}

type stageLink struct{ Text, Address string }

// Stage links a gate to its workflow.
func (v workerView) Stage(stage explain.Stage) stageLink {
	if stage.WorkflowID == "" {
		return stageLink{Text: stage.Text}
	}
	return stageLink{stage.Text, v.Workflow(stage.WorkflowID).Address}
}

// Workflows returns those that the holds and the problems name as examples.
func (v workerView) Workflows() (links []workflowLink) {
	add := func(id string) {
		if id != "" && !slices.Contains(links, v.Workflow(id)) {
			links = append(links, v.Workflow(id))
		}
	}
	for _, hold := range v.Status.Holds {
		add(hold.WorkflowID)
	}
	for _, problem := range v.Status.Problems {
		add(problem.WorkflowID)
	}
	return links
}

// AnalysisHeading needs an analysis.
func (v workerView) AnalysisHeading() string {
	_, title := v.AnalysisTitle()
	return title
}

type versionView struct {
	v1alpha1.Version
	IsTarget, Stopped bool
	KeptBy            string
	Old               *explain.OldVersion
	Buttons           []button
	PodStates         []explain.PodState
	// MorePods counts the pods that are left out. They are the healthiest.
	MorePods int
	Plots    []plot
}

// Versions returns the target, the current version, and then the old ones.
func (v workerView) Versions() (versions []versionView) {
	const maxPods = 12
	add := func(version v1alpha1.Version, old v1alpha1.DeprecatedVersion) {
		view := versionView{
			Version: version, IsTarget: version.BuildID == v.Target().BuildID, KeptBy: old.KeptBy,
			Stopped: old.EligibleForDeletion, PodStates: v.PodStates(version.BuildID, v.Now),
		}
		view.MorePods = max(len(view.PodStates)-maxPods, 0)
		view.PodStates = view.PodStates[:len(view.PodStates)-view.MorePods]
		for _, open := range v.OldVersions() {
			if open.BuildID == version.BuildID {
				view.Old, view.Buttons = &open, v.Buttons(v.MoveActions(open))
			}
		}
		view.Buttons = append(view.Buttons, v.Buttons(v.VersionActions(old))...)
		for _, group := range version.Autoscaling {
			view.Plots = append(view.Plots, plotSizes(version.BuildID, group, v.Events, v.Now))
		}
		versions = append(versions, view)
	}
	if v.RollingOut() {
		add(v.Target().Version, v1alpha1.DeprecatedVersion{})
	}
	if current := v.Status.CurrentVersion; current != nil {
		add(*current, v1alpha1.DeprecatedVersion{})
	}
	for _, old := range v.Status.DeprecatedVersions {
		add(old.Version, old)
	}
	return versions
}
