package report

import (
	"slices"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/pkg/conditions"
)

const maxWarnings = 10

// cleanWarnings returns the warnings to store. It changes its argument.
func cleanWarnings(warnings []v1alpha1.Warning) []v1alpha1.Warning {
	warnings = warnings[:min(len(warnings), maxWarnings)]
	for i := range warnings {
		warnings[i].Message = conditions.Clean(warnings[i].Message, maxMessage)
	}
	return warnings
}

func (l *eventList) warnings(before, after []v1alpha1.Warning) {
	for _, warning := range after {
		if !slices.Contains(before, warning) {
			l.add(true, warning.Reason, warning.Field+": "+warning.Message)
		}
	}
}
