package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/incumbent"
)

// result is how one check of a cluster came out.
type result string

const (
	passed    result = "OK"
	unchecked result = "Unchecked"
	warning   result = "Warning"
	failed    result = "Failed"
)

type finding struct {
	Check   string `json:"check"`
	Result  result `json:"result"`
	Message string `json:"message"`
	// Fix is a command, as its words.
	Fix []string `json:"fix,omitempty"`
}

// checkup gathers findings, each under the check that is being made.
type checkup struct {
	*cluster
	check    string
	findings []finding
}

func (c *checkup) say(r result, format string, args ...any) *finding {
	c.findings = append(c.findings, finding{Check: c.check, Result: r, Message: fmt.Sprintf(format, args...)})
	return &c.findings[len(c.findings)-1]
}

// otherwise says that all is well, if this check has found nothing to say.
func (c *checkup) otherwise(format string, args ...any) {
	if len(c.findings) == 0 || c.findings[len(c.findings)-1].Check != c.check {
		c.say(passed, format, args...)
	}
}

// unreadable reports whether there was an error, and says so.
func (c *checkup) unreadable(err error) bool {
	if err != nil {
		c.say(unchecked, "Not checked: %v.", err)
	}
	return err != nil
}

// report fails if any check has.
func (c *checkup) report(command *cobra.Command, output format) error {
	err := output.print(command, c.findings, func(s *view.Screen) {
		for i, f := range c.findings {
			if i == 0 || f.Check != c.findings[i-1].Check {
				s.Heading(f.Check)
			}
			s.Mark(0, map[result]view.Tone{passed: view.Good, unchecked: view.Idle, warning: view.Warning, failed: view.Bad}[f.Result], "%s", f.Message)
			if len(f.Fix) > 0 {
				s.Command(f.Fix...)
			}
		}
	})
	if err == nil && slices.ContainsFunc(c.findings, func(f finding) bool { return f.Result == failed }) {
		return exit{code: exitFailed}
	}
	return err
}

func (c *checkup) webhooks(ctx context.Context, r result, when string) {
	names, err := incumbent.Webhooks(ctx, c)
	if !c.unreadable(err) && len(names) > 0 {
		c.say(r, "A webhook admits temporal.io's kinds. Rollcall has none, and one whose server is gone refuses every apply. %s", when).Fix =
			append([]string{"kubectl delete"}, names...)
	}
}
