package dashboard

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollcall/rollcall/api/v1alpha1"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/state"
)

// marks give each tone a shape and a word, so that nothing depends on colour.
var marks = map[explain.Tone]template.HTML{
	explain.Good: mark("good", "Good", "✓"), explain.Idle: mark("idle", "Idle", "○"),
	explain.Moving: mark("moving", "In progress", "▸"), explain.Warning: mark("warning", "Needs attention", "!"),
	explain.Bad: mark("bad", "Bad", "✕"),
}

func mark(class, word, shape string) template.HTML {
	return template.HTML(fmt.Sprintf(`<span class="mark %s" role="img" aria-label="%s">%s</span>`, class, word, shape))
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"mark":        func(tone explain.Tone) template.HTML { return marks[tone] },
	"signalTone":  explain.SignalTone,
	"pollingTone": explain.PollingTone,
	"outcomeTone": explain.OutcomeTone,
	"moveTone":    explain.MoveTone,
	"outcome":     explain.DescribeOutcome,
	"place":       explain.PlaceOf,
	"requester":   state.DescribeRequester,
	"count":       state.Count[int],
	"command":     func(words explain.Command) string { return strings.Join(words, " ") },
	"ago":         func(t time.Time) string { return duration.HumanDuration(max(time.Since(t), 0)) + " ago" },
	"took": func(record v1alpha1.RolloutRecord) string {
		return state.FormatDuration(record.EndedAt.Sub(record.StartedAt.Time))
	},
	"badPercent": func(counts v1alpha1.SignalCounts) string {
		return fmt.Sprintf("%.3g", 100*float64(counts.Bad)/float64(max(counts.Total, 1)))
	},
}).ParseFS(files, "templates/*.html"))
