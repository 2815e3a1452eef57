package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/report"
)

// allowedReasons repeats the table of conditions in docs/status.md, so that the check does not depend on the
// controller's own table.
var allowedReasons = map[string][]string{
	"Progressing=True": {"WaitingForPollers", "WaitingForDependencies", "TaskQueueConflict",
		"TaskQueueMismatch", "WaitingForPromotion", "Ramping", "Verifying", "WaitingForConfiguration",
		"WaitingForApproval", "WaitingForCheck"},
	"Available=True":         {"ActivePollers", "ScaledToZero", "PodsStarting"},
	"Available=False":        {"NoActivePollers", "WaitingForPollers"},
	"Available=Unknown":      {"PollerStatusUnknown", "PodsStarting"},
	"Degraded=False":         {"AsExpected"},
	"DependenciesReady=True": {"DependenciesReady"},
	"Ready=True":             {"RolloutComplete"},
	"RolloutComplete=True":   {"RolloutComplete"},
	"ConnectionHealthy=True": {"ConnectionHealthy"},
	"ConnectionHealthy=False": {
		"ConnectionNotFound", "AuthSecretInvalid", "TemporalClientCreationFailed",
		"TemporalStateFetchFailed", "TemporalNamespaceNotFound",
		"ClusterConnectionUnsupported", "CredentialNotAllowed",
	},
	"Stalled=True": {
		"InvalidSpec", "GateWorkflowFailed", "AnalysisFailed", "Aborted", "ProgressDeadlineExceeded",
		"ManagedElsewhere", "VersionLimitReached", "RecordUnreadable",
	},
}

// checkStatus checks all rules for a status on a WorkerDeployment, given as the JSON that the API server
// returned.
func checkStatus(stored []byte) error {
	var object struct {
		Metadata metav1.ObjectMeta
		Status   v1alpha1.WorkerDeploymentStatus
	}
	errs := []error{json.Unmarshal(stored, &object)}
	s := status{object.Status}
	errs = append(errs, report.Conditions.Check(s.Conditions, object.Metadata.Generation))
	require := func(holds bool, rule string) {
		if !holds {
			errs = append(errs, errors.New(rule))
		}
	}
	require(s.ObservedGeneration == object.Metadata.Generation, "observedGeneration must be the generation")
	for _, c := range s.Conditions {
		allowed, limited := allowedReasons[c.Type+"="+string(c.Status)]
		require(!limited || slices.Contains(allowed, c.Reason),
			fmt.Sprintf("%s=%s may not have the reason %s", c.Type, c.Status, c.Reason))
	}
	require(slices.IsSortedFunc(s.DeprecatedVersions, func(a, b v1alpha1.DeprecatedVersion) int {
		return slices.Compare([]byte(a.BuildID), []byte(b.BuildID))
	}), "deprecatedVersions must be sorted")
	require(s.shows(notDegraded) == (len(s.Problems) == 0), "Degraded must be True exactly while there are problems")
	require(!s.shows(ready) || s.CurrentVersion != nil && s.CurrentVersion.BuildID == s.TargetVersion.BuildID,
		"Ready needs the target to be current")

	want := kstatus.InProgressStatus
	if s.shows(ready) {
		want = kstatus.CurrentStatus
	} else if s.condition(v1alpha1.ConditionStalled).Status != "" {
		want = kstatus.FailedStatus
	}
	got, err := computeKstatus(stored)
	require(got == want || object.Metadata.DeletionTimestamp != nil, fmt.Sprintf("kstatus computes %s, not %s", got, want))
	return errors.Join(append(errs, err)...)
}

func computeKstatus(stored []byte) (kstatus.Status, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(stored); err != nil {
		return "", err
	}
	result, err := kstatus.Compute(&object)
	if err != nil {
		return "", err
	}
	return result.Status, nil
}
