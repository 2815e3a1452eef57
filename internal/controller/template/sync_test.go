package template

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/workload"
)

func syncOf(manifest string) *templateSync {
	template := &v1alpha1.WorkerResourceTemplate{}
	template.Name, template.Generation, template.Spec.Template.Raw = "scaler", 2, []byte(manifest)
	return &templateSync{Reconciler: &Reconciler{AllowedKinds: []string{"HorizontalPodAutoscaler"}}, template: template}
}

const autoscaler = `{"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler","spec":{"scaleTargetRef":{}%s}}`

func TestWhatATemplateMayRender(t *testing.T) {
	const endless = `,"metrics":[{"pods":{"target":{"averageValue":"1e-2000000000"}}}]`
	for manifest, refusal := range map[string]string{
		fmt.Sprintf(autoscaler, ""):               "<nil>",
		fmt.Sprintf(autoscaler, endless):          "averageValue",
		`{"apiVersion":"v1","kind":"LimitRange"}`: "ALLOWED_KINDS",
	} {
		if _, err := syncOf(manifest).render(workload.Place{}); !strings.Contains(fmt.Sprint(err), refusal) {
			t.Errorf("%s: got %v", manifest, err)
		}
	}
}

func TestInvalidTemplateKeepsItsResourcesExceptOnRetiredVersions(t *testing.T) {
	s := syncOf("{}")
	s.result.Invalid = errors.New("no kind")
	host := workload.Host{Known: true}
	if got := s.decide(host); got != workload.ResourceUnchanged {
		t.Errorf("for a running version: %v", got)
	}
	if host.Version.EligibleForDeletion = true; s.decide(host) != workload.ResourceUnwanted {
		t.Errorf("for a retired version: %v", s.decide(host))
	}
}

func TestFailedApplyKeepsTheLastAppliedGeneration(t *testing.T) {
	s := syncOf(fmt.Sprintf(autoscaler, ""))
	rendered, err := s.render(workload.Place{Build: "v1"})
	if err != nil {
		t.Fatal(err)
	}
	s.template.Status.Versions = []v1alpha1.TemplateCopy{{ResourceName: rendered.GetName(), LastAppliedGeneration: 1}}
	s.addToStatus(rendered, errors.New("denied"))
	s.addToStatus(rendered, nil)
	failed, applied := s.result.Resources[0], s.result.Resources[1]
	if failed.LastAppliedGeneration != 1 || failed.ApplyError != "denied" || applied.LastAppliedGeneration != 2 ||
		!s.unfinished {
		t.Errorf("got %+v", s.result.Resources)
	}
}
