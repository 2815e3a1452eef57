package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// effect is what applying a manifest does to the workers.
type effect string

const (
	effectRollout effect = "Rollout"
	effectInPlace effect = "InPlace"
	effectNone    effect = "None"
	effectUnknown effect = "Unknown"
)

// objectPlan describes what applying one WorkerDeployment would do.
type objectPlan struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	BuildID   state.BuildID `json:"buildID"`
	Effect    effect        `json:"effect"`
	Summary   string        `json:"summary"`
	// Changes are the template's fields that differ from the live object's.
	Changes []string `json:"changes,omitempty"`
	// Configuration are the keys that change in the objects of spec.configuration.
	Configuration []string `json:"configuration,omitempty"`
	Steps         []string `json:"steps,omitempty"`
	Notes         []string `json:"notes,omitempty"`
	// Warnings are likely mistakes in the object and its templates. Each starts with the file, line and field.
	Warnings []string         `json:"warnings,omitempty"`
	Children []runtime.Object `json:"children,omitempty"`
}

func planCommand(kube kubeFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "plan -f FILE", Args: cobra.NoArgs,
		Short: "Say what applying a manifest would do",
		Long: `Print the build ID, and whether applying the manifest starts a rollout, changes
pods in place or does nothing. Also print the template fields that differ, and
the rollout's steps. Warn of likely mistakes. This command changes nothing. It
names each object of another kind that it skips. A file may be up to 16 MiB.

It reads the objects of spec.configuration from the files, or else from the
cluster. For a file with only those, it plans the workers that use them.

It exits with 1 if the API server would refuse a manifest, or an object that
Rollcall would make from it. It asks the API server with a dry run. With
--offline, it finds only the common mistakes in a pod template.`,
		Example: "  rollcall plan -f orders.yaml\n  helm template ./orders | rollcall plan --offline -f -",
	}
	output := outputFlag(command)
	paths := command.Flags().StringSliceP("filename", "f", nil, "a file or a directory of manifests; - for standard input")
	offline := command.Flags().Bool("offline", false,
		"use no cluster: validate the manifests, and print the objects they would create")
	shortLabels := command.Flags().Bool("wrt-hpa-match-labels-strip-temporal-prefix", false,
		"render templates as a controller with this flag does")
	_ = command.MarkFlagRequired("filename") // It fails only for an undefined flag.
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		var c *cluster
		namespace := *kube.Namespace
		if !*offline {
			if c, err = connect(kube); err != nil {
				return fmt.Errorf("%w; --offline needs no cluster", err)
			}
			namespace = c.namespace
		}
		files, err := readManifests(command.Context(), *paths, command.InOrStdin(), namespace)
		if err != nil {
			return err
		}
		p := &planner{manifests: files, cluster: c, shortLabels: *shortLabels}
		plans, err := p.planAll(command.Context())
		for _, line := range p.skipped() {
			fmt.Fprintln(command.ErrOrStderr(), "skipped:", view.Safe(line))
		}
		for _, line := range p.remarks {
			fmt.Fprintln(command.ErrOrStderr(), view.Safe(line))
		}
		if err != nil {
			return err
		}
		if len(plans) == 0 {
			return Failed(errors.New("there is no WorkerDeployment of temporal.io/v1alpha1 in " + strings.Join(*paths, ", ")))
		}
		if *offline && *output == "" {
			return printChildren(command, plans)
		}
		return output.print(command, plans, func(s *view.Screen) {
			for _, p := range plans {
				p.draw(s)
			}
		})
	}
	return command
}

func stepsOf(spec state.Spec) (steps []string) {
	steps = []string{"Start its pods, and wait until they poll."}
	if spec.Gate != nil {
		steps = append(steps, fmt.Sprintf("Run the gate %s.", spec.Gate.WorkflowType))
	}
	for _, step := range spec.Steps {
		text := fmt.Sprintf("Give it %g%% of new workflows", step.Share)
		if step.Pause > 0 {
			text += " for " + state.FormatDuration(step.Pause)
		}
		if step.Approval != nil {
			text += ", until " + state.DescribeApprovers(step.Approval.Groups) + " approves"
		}
		if spec.Analysis != nil {
			text += ", under analysis"
		}
		if step.Gate != nil {
			text += ", and run the gate " + step.Gate.WorkflowType
		}
		steps = append(steps, text+".")
	}
	if spec.Strategy == v1alpha1.StrategyManual {
		steps = append(steps, "Wait for a person to promote it.")
	}
	return append(steps, "Make it current.")
}

func (p *objectPlan) compare(f prediction, object *v1alpha1.WorkerDeployment, live explain.Worker, restarts bool) {
	if live.UID != "" {
		p.Changes = templateChanges(state.ParseSpec(live.WorkerDeployment), state.ParseSpec(object))
	}
	build := string(f.Target)
	retargeted := build != live.Target().BuildID && (live.UID != "" || len(f.created) > 0)
	switch {
	case retargeted && build == live.Current():
		p.Effect, p.Steps = effectRollout, nil
		p.Summary = fmt.Sprintf("This calls the rollout of %s off. %s is still current.", live.Target().BuildID, build)
	case retargeted && live.Current() == "":
		f.Spec.Steps = nil
		p.Effect, p.Steps = effectRollout, stepsOf(f.Spec)
		p.Summary = "This starts the first version. It ramps only if unversioned workers poll its queues."
	case retargeted && f.Version(f.Target).Withdrawn():
		p.Effect = effectRollout
		p.Summary = fmt.Sprintf(`%s was withdrawn or aborted, and gets no traffic until you run "rollcall retry".`, build)
	case retargeted:
		p.Effect, p.Summary = effectRollout, fmt.Sprintf("This starts a rollout from %s.", live.Current())
		if slices.ContainsFunc(live.Status.History, func(r v1alpha1.RolloutRecord) bool {
			return r.BuildID == build && r.Outcome == v1alpha1.RolloutCompleted
		}) {
			p.Notes = append(p.Notes, fmt.Sprintf(
				"%s was current before. If it was replaced less than %s ago, the gate and the steps are skipped.",
				build, state.FormatDuration(f.Spec.RollbackWindow)))
		}
	case len(f.restarted)+len(f.created)+len(f.removed) > 0, restarts:
		p.Effect, p.Summary, p.Steps = effectInPlace, "This changes pods in place, with no gate and no ramp.", nil
	case live.UID != "" && build != live.Current() && !equality.Semantic.DeepEqual(live.Spec.Rollout, object.Spec.Rollout):
		p.Effect = effectRollout
		p.Summary = "This changes the settings of the rollout in progress, and may move traffic at once."
	case len(f.scaled)+len(f.updated) > 0:
		p.Effect, p.Summary, p.Steps = effectNone, "This starts no rollout, and replaces no pod.", nil
	default:
		p.Effect, p.Summary, p.Steps = effectNone, "This does nothing to the workers.", nil
	}
	if restarts {
		p.Notes = append(p.Notes,
			"Each version that refers to a changed object with the policy Restart is restarted in turn.")
	}
	for _, name := range f.restarted {
		p.Notes = append(p.Notes, fmt.Sprintf("The pods of Deployment %s are replaced.", name))
	}
	for _, name := range f.removed {
		p.Notes = append(p.Notes, fmt.Sprintf("Deployment %s is deleted.", name))
	}
	for _, change := range f.scaled {
		p.Notes = append(p.Notes, fmt.Sprintf("Deployment %s pods.", change))
	}
}

func (p objectPlan) draw(s *view.Screen) {
	s.Heading(fmt.Sprintf("%s/%s: build %s", p.Namespace, p.Name, cmp.Or(p.BuildID, "unknown")))
	tones := map[effect]explain.Tone{
		effectRollout: explain.Moving, effectInPlace: explain.Warning, effectNone: explain.Good, effectUnknown: explain.Good,
	}
	s.Mark(0, tones[p.Effect], "%s", p.Summary)
	for _, part := range []struct {
		title string
		lines []string
	}{
		{"The template differs in:", p.Changes}, {"The configuration differs in:", p.Configuration},
		{"Steps:", p.Steps}, {"Also:", p.Notes},
	} {
		if len(part.lines) > 0 {
			s.Mark(0, explain.Plain, "%s", part.title)
		}
		for _, line := range part.lines {
			s.Mark(2, explain.Idle, "%s", line)
		}
	}
	for _, warning := range p.Warnings {
		s.Mark(0, explain.Warning, "Warning: %s", warning)
	}
}

// printChildren prints each plan as a YAML comment followed by its objects, so the output is a valid manifest
// file.
func printChildren(command *cobra.Command, plans []objectPlan) error {
	out := command.OutOrStdout()
	for _, p := range plans {
		screen := newScreen(out)
		screen.Width -= len("# ")
		p.draw(screen)
		for line := range strings.Lines(screen.String()) {
			fmt.Fprint(out, "# ", line)
		}
		for _, child := range p.Children {
			data, err := yaml.Marshal(child)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "---\n%s", data)
		}
	}
	return nil
}
