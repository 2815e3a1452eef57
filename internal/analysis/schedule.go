package analysis

import (
	"slices"
	"time"
)

const (
	shortestInterval = 3 * time.Second
	// LongestInterval is the longest time between two measurements of a running step.
	LongestInterval = 20 * time.Second
	// visibilityLag is how long Temporal's visibility store may take to list a workflow. If a step was measured sooner
	// than this after its end, it is measured again.
	visibilityLag = 5 * time.Second
)

// NextDue returns when to measure a running step again: often while the step is young, and at its end. stepEnd is
// zero if the spec has no step with this share.
//
// A step that began at 12:00:00 is measured every 3 s until 12:01:00, every 6 s at 12:02:00, and every 20 s from
// 12:06:40 on.
func NextDue(lastMeasured, stepStart, stepEnd time.Time) time.Time {
	due := lastMeasured.Add(min(max(lastMeasured.Sub(stepStart)/20, shortestInterval), LongestInterval))
	if lastMeasured.Before(stepEnd) && stepEnd.Before(due) {
		return stepEnd
	}
	return due
}

// Past is what is known of an earlier measurement of a window. At is zero if there is none.
type Past struct {
	Window
	At   time.Time
	Open bool
}

// WindowsToMeasure picks from the windows of a ramp, which are oldest first, and returns them newest first.
//
// It picks each window that has no measurement. If the running step is due, it also picks that step, and the one
// earlier step that was measured longest ago and may still change. So the cost does not grow with the number of steps.
func WindowsToMeasure(windows []Past, stepDue bool) (due []Window) {
	var oldest Past
	for _, window := range windows {
		mayChange := window.Open || !window.At.After(window.Until.Add(visibilityLag))
		if window.Ended() && mayChange && !window.At.IsZero() && (oldest.At.IsZero() || window.At.Before(oldest.At)) {
			oldest = window
		}
	}
	for _, window := range slices.Backward(windows) {
		if window.At.IsZero() || stepDue && (!window.Ended() || window.Share == oldest.Share) {
			due = append(due, window.Window)
		}
	}
	return due
}
