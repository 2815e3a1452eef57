package main

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/test/autoscaling"
)

// plotTrials draws a panel for each load, with each arm's pods over time and its figures.
func plotTrials(trials []*trial) []byte {
	const width, left, panel, height, legend = 860, 40, 130, 90, 490
	colors := []string{"#d55e00", "#e69f00", "#009e73", "#0057b8"}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" `+
		`font-size="12">`+"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n",
		width, panel*len(autoscaling.Loads)+10)
	text := func(x, y int, color, words string) {
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" fill="%s">%s</text>`+"\n", x, y, color, words)
	}
	top := 25
	for sameLoad := range slices.Chunk(trials, len(autoscaling.Arms)) {
		most := 2
		for _, t := range sameLoad {
			most = max(most, slices.Max(t.pods))
		}
		text(left, top-8, "black", fmt.Sprintf("%s: pods over %.0f minutes", sameLoad[0].load.Name,
			autoscaling.Length.Minutes()))
		text(left-22, top+8, "gray", fmt.Sprint(most))
		text(left-22, top+height, "gray", "0")
		svg = fmt.Appendf(svg, `<path d="M%d %dv%dH%d" fill="none" stroke="gray"/>`+"\n", left, top, height, legend-20)
		for i, t := range sameLoad {
			// The lines are a pixel apart, so that equal ones stay visible.
			y := func(pods int) int { return top + height - pods*height/most + i - 2 }
			svg = fmt.Appendf(svg, `<path fill="none" stroke="%s" stroke-width="1.5" d="M%d %d`, colors[i], left, y(t.pods[0]))
			for second := 1; second < len(t.pods); second++ {
				if t.pods[second] != t.pods[second-1] {
					svg = fmt.Appendf(svg, "H%dV%d", left+second*(legend-20-left)/len(t.pods), y(t.pods[second]))
				}
			}
			svg = fmt.Appendf(svg, `H%d"/>`+"\n", legend-20)
			text(legend, top+18+18*i, colors[i], t.arm.Name)
			text(legend+85, top+18+18*i, colors[i], fmt.Sprintf("%.0f pod-seconds, p95 %.1f s, %d interrupted",
				t.PodSeconds, t.P95(), t.InterruptedShort+t.InterruptedLong))
		}
		top += panel
	}
	return append(svg, "</svg>\n"...)
}
