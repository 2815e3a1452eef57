package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rollcall/rollcall/internal/cli/view"
)

// redraw calls draw at each interval, until it fails or the command is interrupted. draw also returns a text that
// changes whenever the objects do. If the output is not a terminal, a new screen is printed only then.
func redraw(
	ctx context.Context, out io.Writer, interval time.Duration, draw func(*view.Screen) (version string, err error),
) error {
	for first, drawn := true, ""; ; first = false {
		screen := newScreen(out)
		version, err := draw(screen)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if _, height, isTerminal := terminalSize(out); isTerminal {
			lines := strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
			if height > 2 && len(lines) >= height {
				lines = append(lines[:height-2], "… more, in a taller window")
			}
			const newline = ansi.EraseLineRight + "\n"
			fmt.Fprint(out, ansi.CursorHomePosition+strings.Join(lines, newline)+newline+ansi.EraseScreenBelow)
		} else if first || version != drawn {
			drawn = version
			fmt.Fprintln(out, screen.String())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
}

func outOfDate(err error) []string { return []string{fmt.Sprintf("This is out of date: %v.", err)} }
