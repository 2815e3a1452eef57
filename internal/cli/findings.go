package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli/view"
	"github.com/rollcall/rollcall/internal/explain"
	"github.com/rollcall/rollcall/internal/takeover/incumbent"
)

// result is the outcome of one check of a cluster.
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
	// Fix is a command that fixes the problem, split into parts.
	Fix []string `json:"fix,omitempty"`
}

// checker collects findings. Each finding is recorded under the name in the field check.
type checker struct {
	*cluster
	check    string
	findings []finding
}

func (c *checker) record(r result, format string, args ...any) *finding {
	c.findings = append(c.findings, finding{Check: c.check, Result: r, Message: fmt.Sprintf(format, args...)})
	return &c.findings[len(c.findings)-1]
}

// passIfNoFindings records that the current check passed, unless the check already has a finding.
func (c *checker) passIfNoFindings(format string, args ...any) {
	if len(c.findings) == 0 || c.findings[len(c.findings)-1].Check != c.check {
		c.record(passed, format, args...)
	}
}

// uncheckedIf reports whether err is not nil, and in that case records that the check could not be made.
func (c *checker) uncheckedIf(err error) bool {
	if err != nil {
		c.record(unchecked, "Not checked: %v.", err)
	}
	return err != nil
}

// report prints the findings, and returns an error if any check failed.
func (c *checker) report(command *cobra.Command, output format) error {
	tones := map[result]explain.Tone{
		passed: explain.Good, unchecked: explain.Idle, warning: explain.Warning, failed: explain.Bad,
	}
	err := output.print(command, c.findings, func(s *view.Screen) {
		for i, f := range c.findings {
			if i == 0 || f.Check != c.findings[i-1].Check {
				s.Heading(f.Check)
			}
			s.Mark(0, tones[f.Result], "%s", f.Message)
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

func (c *checker) webhooks(ctx context.Context, r result, advice string) {
	names, err := incumbent.Webhooks(ctx, c)
	if !c.uncheckedIf(err) && len(names) > 0 {
		f := c.record(r, "An admission webhook is configured for the kinds of temporal.io. Rollcall does not use one, "+
			"and if the webhook's server is gone, every apply fails. %s", advice)
		f.Fix = append([]string{"kubectl delete"}, names...)
	}
}
