package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout in pixels, and the ends of its logarithmic axis.
const (
	chartWidth, axisLeft, axisRight = 860, 330, 800
	chartTop, barPitch              = 64, 20
	lowestRatio, highestRatio       = 0.25, 100
)

func chartX(ratio float64) float64 {
	share := math.Log(ratio/lowestRatio) / math.Log(highestRatio/lowestRatio)
	return axisLeft + (axisRight-axisLeft)*min(1, max(0, share))
}

// chart draws each ratio to a peer as a bar from 1×, with marks at its targets.
func chart(entries []entry) string {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.Ratio == 0 })
	bottom := chartTop + barPitch*len(entries)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`, chartWidth, bottom+12)
	draw(`<title>How many times faster Ferrylog is than its peers</title>`)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="12" y="22" font-size="14" font-weight="bold">Times faster than the peer</text>`)
	draw(`<text x="%d" y="22">Solid mark: must reach. Dotted mark: goal. Orange bar: missed.</text>`, axisLeft)
	for _, ratio := range []float64{0.5, 1, 2, 5, 10, 20, 50} {
		draw(`<path d="M%.1f %d V%d" stroke="#ddd"/>`, chartX(ratio), chartTop-6, bottom)
		draw(`<text x="%.1f" y="%d" text-anchor="middle">%s×</text>`, chartX(ratio), chartTop-12, short(ratio))
	}
	for i, e := range entries {
		y, colour := chartTop+barPitch*i, "#4c8fc4"
		if e.Ratio < e.Must {
			colour = "#e69138"
		}
		label := tableNames[e.Table] + ": " + strings.ReplaceAll(e.Title, "`", "")
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, axisLeft-8, y+12, html.EscapeString(label))
		draw(`<path d="M%.1f %d H%.1f" stroke="%s" stroke-width="12"/>`, chartX(1), y+8, chartX(e.Ratio), colour)
		draw(`<text x="%d" y="%d" text-anchor="end">%s×</text>`, chartWidth-12, y+12, short(e.Ratio))
		if e.Must > 0 {
			draw(`<path d="M%.1f %d v16" stroke="#222" stroke-width="2"/>`, chartX(e.Must), y)
			draw(`<path d="M%.1f %d v16" stroke="#222" stroke-width="2" stroke-dasharray="2"/>`, chartX(e.Goal), y)
		}
	}
	draw(`</svg>`)
	return svg.String()
}
