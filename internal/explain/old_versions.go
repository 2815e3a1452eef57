package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// OldVersion is a version that gets no new workflows, and still has open ones.
type OldVersion struct {
	BuildID   string                 `json:"buildID"`
	Workflows v1alpha1.OpenWorkflows `json:"workflows"`
	// Next moves the workflows. It is empty while they have no version to move to.
	Next Command `json:"next,omitempty"`
}

// OldVersions returns a withdrawn target first, and then the deprecated versions.
func (w Worker) OldVersions() (old []OldVersion) {
	versions := []v1alpha1.Version{w.Target().Version}
	for _, v := range w.Status.DeprecatedVersions {
		versions = append(versions, v.Version)
	}
	for _, v := range versions {
		if v.OpenWorkflows == nil {
			continue
		}
		entry := OldVersion{BuildID: v.BuildID, Workflows: *v.OpenWorkflows}
		if w.Current() != "" && w.Current() != v.BuildID {
			entry.Next = w.Rollcall("move", "--from "+state.ShellQuote(v.BuildID))
			// On a withdrawn target, the workflows that are not stuck yet are in danger too.
			if stuck := entry.Workflows.Stuck; stuck > 0 && stuck < entry.Workflows.Open && v.BuildID != w.Target().BuildID {
				entry.Next = append(entry.Next, "--stuck")
			}
		}
		old = append(old, entry)
	}
	return old
}

// Describe returns a sentence about the version's open workflows.
func (v OldVersion) Describe(now time.Time) string {
	text := fmt.Sprintf("%s has %s", v.BuildID, state.Count(v.Workflows.Open, "open workflow"))
	if types := v.Workflows.Types; len(types) > 0 {
		text += " (" + strings.Join(types, ", ") + ")"
	}
	text += fmt.Sprintf(", %d stuck", v.Workflows.Stuck)
	if oldest := v.Workflows.OldestStartedAt; oldest != nil {
		text += ", the oldest " + duration.HumanDuration(max(now.Sub(oldest.Time), 0)) + " old"
	}
	return text + "."
}

// OldVersionsAlive counts the deprecated versions that have work or pods.
func (w Worker) OldVersionsAlive() int {
	return len(slices.DeleteFunc(slices.Clone(w.Status.DeprecatedVersions), func(v v1alpha1.DeprecatedVersion) bool {
		return v.EligibleForDeletion
	}))
}

// RecentMove returns a move that is running, or has ended within the last hour. It is nil for a dry run.
func (w Worker) RecentMove(now time.Time) *v1alpha1.MoveStatus {
	if m := w.Status.Move; m != nil && !m.DryRun && (m.EndedAt == nil || now.Sub(m.EndedAt.Time) <= time.Hour) {
		return m
	}
	return nil
}

// Moving reports whether workflows are being moved. A new request would stop that.
func (w Worker) Moving() bool {
	return w.Status.Move != nil && w.Status.Move.EndedAt == nil && !w.Status.Move.DryRun
}
