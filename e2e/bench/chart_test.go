package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

const grey, blue, orange = "#8b949e", "#2563eb", "#ea580c"

// drawing is the SVG of a chart, under its title.
type drawing struct{ strings.Builder }

func (d *drawing) add(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

func (d *drawing) save(b *testing.B, file, title string, height int) {
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="660" height="%d" `+
		`font-family="system-ui, sans-serif" font-size="13" role="img">
<title>%s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="14" y="26" font-weight="600">%[2]s</text>
%s</svg>
`, height, title, d)
	rig.Must(b, os.MkdirAll(docs+"performance", 0o755))
	rig.Must(b, os.WriteFile(docs+"performance/"+file+".svg", []byte(svg), 0o644))
}

// barChart draws horizontal bars, the first in grey as the one to beat.
func barChart(b *testing.B, file, title string, labels []string, values []float64) {
	const left, longest, top, step = 190, 380, 44, 26
	d := &drawing{}
	for i, value := range values {
		y, width, colour := top+step*i, longest*value/slices.Max(values), blue
		if i == 0 {
			colour = grey
		}
		d.add(`<text x="%d" y="%d" text-anchor="end">%s</text>`+
			`<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/><text x="%.0f" y="%[2]d">%[9]s</text>`,
			left-8, y+14, labels[i], left, y, width, colour, left+width+6, whole(value))
	}
	d.save(b, file, title, top+step*len(values)+8)
}

// line has a value for each x of its chart.
type line struct {
	name, colour string
	values       []float64
}

// lineChart draws the lines twice: up close, without the last x, and then whole.
func lineChart(b *testing.B, file, title string, xs []float64, lines ...line) {
	d := &drawing{}
	d.panel(50, xs[:len(xs)-1], lines)
	d.panel(375, xs, lines)
	for i, l := range lines {
		x := 50 + 180*i
		d.add(`<rect x="%d" y="42" width="18" height="4" fill="%s"/><text x="%d" y="49">%s</text>`, x, l.colour, x+24, l.name)
	}
	d.save(b, file, title, 280)
}

// panel draws the lines as far as xs goes, on linear axes from zero.
func (d *drawing) panel(left float64, xs []float64, lines []line) {
	const width, height, bottom = 255.0, 180.0, 250.0
	var highest float64
	for _, l := range lines {
		highest = max(highest, slices.Max(l.values[:len(xs)]))
	}
	widest, yStep := slices.Max(xs), gridStep(highest)
	highest = math.Ceil(highest/yStep) * yStep
	toX := func(x float64) float64 { return left + width*x/widest }
	toY := func(y float64) float64 { return bottom - height*y/highest }
	for y := 0.0; y <= highest; y += yStep {
		d.add(`<path d="M%.0f %.0fh%.0f" stroke="#e5e7eb"/><text x="%.0f" y="%.0f" text-anchor="end">%g</text>`,
			left, toY(y), width, left-8, toY(y)+4, y)
	}
	for x := 0.0; x <= widest; x += gridStep(widest) {
		d.add(`<text x="%.0f" y="%.0f" text-anchor="middle">%s</text>`, toX(x), bottom+19, whole(x))
	}
	for _, l := range lines {
		var points []string
		for i, x := range xs {
			points = append(points, fmt.Sprintf("%.1f,%.1f", toX(x), toY(l.values[i])))
			d.add(`<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, toX(x), toY(l.values[i]), l.colour)
		}
		d.add(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, strings.Join(points, " "), l.colour)
	}
}

// gridStep returns the least round number of which five reach most.
func gridStep(most float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if 5*digit*power >= most {
				return digit * power
			}
		}
	}
}
