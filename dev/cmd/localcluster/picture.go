package main

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

// picture draws what the plugin prints in the middle of the demo's first ramp.
func picture(ctx context.Context, s environment) error {
	s.midRamp = func(ctx context.Context) error {
		get := exec.CommandContext(ctx, s.Programs.Rollcall, "get", "orders")
		get.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.Dir, "CLICOLOR_FORCE=1"}
		screen, err := get.Output()
		if err != nil {
			return err
		}
		svg := draw("$ kubectl rollcall get orders\n" + string(screen))
		return os.WriteFile(filepath.Join(s.Programs.Root, "docs", "rollout.svg"), svg, 0o644)
	}
	return demo(ctx, s)
}

var (
	// pieces matches either an ANSI style sequence or a run of plain text.
	pieces = regexp.MustCompile("\x1b\\[([0-9;]*)m|[^\x1b]+")
	styles = map[string]string{
		"1": ` font-weight="bold"`, "31": ` fill="#ff7b72"`, "32": ` fill="#56d364"`,
		"33": ` fill="#e3b341"`, "36": ` fill="#56d4dd"`, "90": ` fill="#8b949e"`,
	}
)

// draw converts terminal output to SVG. It positions each piece of text by its column, because the viewer's font
// may lack some of the symbols and draw them at another width.
func draw(screen string) []byte {
	const columns, cellWidth, cellHeight, margin = 80, 8.4, 18, 16
	lines := strings.Split(strings.TrimSuffix(screen, "\n"), "\n")
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%d" `+
		`xml:space="preserve" font-size="14" fill="#e6edf3"
 font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<rect width="100%%" height="100%%" rx="8" fill="#0d1117"/>
`, columns*cellWidth+2*margin, len(lines)*cellHeight+2*margin)
	for row, line := range lines {
		column, style := 0, ""
		for _, piece := range pieces.FindAllStringSubmatch(line, -1) {
			if piece[0][0] == '\x1b' {
				style = styles[piece[1]]
				continue
			}
			svg = fmt.Appendf(svg, "<text x=\"%.1f\" y=\"%d\"%s>%s</text>\n",
				margin+float64(column)*cellWidth, margin+row*cellHeight+13, style, html.EscapeString(piece[0]))
			column += utf8.RuneCountInString(piece[0])
		}
	}
	return append(svg, "</svg>\n"...)
}
