package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
)

// The chart has no background, and its colours read on white and on black.
const ink, winColour, lossColour = "#76818d", "#2f8fdd", "#e8710a"

const (
	chartWidth, plotLeft, plotRight = 900, 270, 740
	plotTop, stripHeight            = 84, 26
	leastRatio, mostRatio           = 0.125, 32.0
)

// strip is a line of the chart, with a dot for each row.
type strip struct {
	title string
	dots  []dot
}

type dot struct {
	row   string
	ratio float64
}

func gatherStrips(lines [][]string) (strips []strip) {
	for _, line := range lines {
		title, ratio := line[titleColumn], number(line[ratioColumn])
		if title == "" || line[peerColumn] != "kvrocks" || ratio == 0 {
			continue
		}
		at := slices.IndexFunc(strips, func(s strip) bool { return s.title == title })
		if at < 0 {
			at, strips = len(strips), append(strips, strip{title: title})
		}
		strips[at].dots = append(strips[at].dots, dot{line[rowColumn], ratio})
	}
	return strips
}

type canvas struct{ bytes.Buffer }

func (c *canvas) add(format string, args ...any) { c.Write(fmt.Appendf(nil, format+"\n", args...)) }

func (c *canvas) text(x, y float64, anchor, colour, text string) {
	c.add(`<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`, x, y, anchor, colour, html.EscapeString(text))
}

func position(ratio float64) float64 {
	return plotLeft + (plotRight-plotLeft)*math.Log(min(max(ratio, leastRatio), mostRatio)/leastRatio)/math.Log(mostRatio/leastRatio)
}

func colour(ratio float64) string {
	if ratio < 1 {
		return lossColour
	}
	return winColour
}

// drawChart draws the recorded ratios against Kvrocks as SVG.
func drawChart(lines [][]string) []byte {
	strips := gatherStrips(lines)
	bottom := plotTop + stripHeight*len(strips)
	var c canvas
	c.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13">`, chartWidth, bottom+12)
	c.add(`<text x="10" y="22" font-size="17" font-weight="bold" fill="%s">How many times better cairn does than Kvrocks</text>`, ink)
	c.text(10, 43, "start", ink, "A dot is one measurement, and orange is a loss. The bar is the median. Dots beyond the scale sit at its ends.")
	for ratio := leastRatio; ratio <= mostRatio; ratio *= 2 {
		label, opacity := fmt.Sprintf("%g×", ratio), 0.25
		if ratio < 1 {
			label = fmt.Sprintf("1/%g", 1/ratio)
		} else if ratio == 1 {
			label, opacity = "level", 1
		}
		c.add(`<path d="M%.0f %dV%d" stroke="%s" stroke-opacity="%g"/>`, position(ratio), plotTop, bottom, ink, opacity)
		c.text(position(ratio), plotTop-8, "middle", ink, label)
	}
	const worstAt, medianAt = plotRight + 80, chartWidth - 10
	c.text(worstAt, plotTop-8, "end", ink, "worst")
	c.text(medianAt, plotTop-8, "end", ink, "median")
	for i, s := range strips {
		y := plotTop + stripHeight*(float64(i)+0.5)
		slices.SortStableFunc(s.dots, func(a, b dot) int { return cmp.Compare(a.ratio, b.ratio) })
		for j, d := range s.dots {
			spread := float64((j*2+2)%5-2) * min(3, float64(len(s.dots))/8) // So that a crowd shows as one.
			c.add(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s" fill-opacity="0.65"><title>%s: %.2f</title></circle>`,
				position(d.ratio), y+spread, colour(d.ratio), html.EscapeString(d.row), d.ratio)
		}
		worst, median := s.dots[0].ratio, math.Sqrt(s.dots[(len(s.dots)-1)/2].ratio*s.dots[len(s.dots)/2].ratio)
		c.add(`<path d="M%.1f %.0fv20" stroke="%s" stroke-width="2.5"/>`, position(median), y-10, ink)
		c.text(plotLeft-14, y+4, "end", ink, s.title)
		c.text(worstAt, y+4, "end", colour(worst), fmt.Sprintf("%.2f×", worst))
		c.text(medianAt, y+4, "end", colour(median), fmt.Sprintf("%.2f×", median))
	}
	c.add("</svg>")
	return c.Bytes()
}
