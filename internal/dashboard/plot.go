package dashboard

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/state"
)

// The size of a plot's area, in the units of its viewBox.
const plotWidth, plotHeight = 600, 100

// plot shows the sizes that autoscaling has chosen for one group of a version.
type plot struct {
	v1alpha1.AutoscalingStatus
	// Changes are sorted, the newest first.
	Changes []sizeChange
	// Line is the data of an SVG path. It begins at Since, and its top stands for Highest.
	Line    string
	Since   time.Time
	Highest int32
}

type sizeChange struct {
	state.Resize
	At     time.Time
	Reason string
}

// plotSizes reaches as far back as the events do. They are sorted, the newest first.
func plotSizes(build string, group v1alpha1.AutoscalingStatus, events []corev1.Event, now time.Time) plot {
	p := plot{AutoscalingStatus: group, Highest: 1}
	for _, event := range events {
		change := sizeChange{At: event.LastTimestamp.Time, Reason: event.Message}
		err := json.Unmarshal([]byte(event.Annotations[state.AnnotationResize]), &change.Resize)
		if err == nil && change.BuildID == build && change.WorkerGroup == group.WorkerGroup {
			p.Changes, p.Highest = append(p.Changes, change), max(p.Highest, change.From, change.To)
		}
	}
	if len(p.Changes) == 0 {
		return p
	}
	first := p.Changes[len(p.Changes)-1]
	span := max(now.Sub(first.At)*11/10, time.Minute)
	y := func(pods int32) float64 { return plotHeight * (1 - float64(pods)/float64(p.Highest)) }
	p.Since, p.Line = now.Add(-span), fmt.Sprintf("M0 %.1f", y(first.From))
	for _, change := range slices.Backward(p.Changes) {
		x := plotWidth * min(float64(change.At.Sub(p.Since))/float64(span), 1)
		p.Line += fmt.Sprintf("H%.1fV%.1f", x, y(change.To))
	}
	p.Line += fmt.Sprint("H", plotWidth)
	return p
}
