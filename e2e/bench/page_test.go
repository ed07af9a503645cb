package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/internal/rig"
)

const docs = "../../docs/"

// table is Markdown, a row at a time.
type table struct{ strings.Builder }

func newTable(heads ...string) *table {
	t := &table{}
	t.row(heads...)
	t.WriteString(strings.Repeat("|---", len(heads)) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// publish prints tables, and puts them between the page's two marks for section.
func publish(b *testing.B, section string, tables ...*table) {
	var text string
	for _, t := range tables {
		text += "\n" + t.String()
	}
	fmt.Println(text)
	page, err := os.ReadFile(docs + "performance.md")
	rig.Must(b, err)
	mark := "<!-- " + section + " -->\n"
	parts := strings.Split(string(page), mark)
	if len(parts) != 3 {
		b.Fatalf("the page does not have two of %s", mark)
	}
	rig.Must(b, os.WriteFile(docs+"performance.md", []byte(parts[0]+mark+text+"\n"+mark+parts[2]), 0o644))
}

func whole(value float64) string { return humanize.Comma(int64(value + 0.5)) }

// chart draws horizontal bars, the first in grey as the one to beat.
func chart(b *testing.B, file, title string, labels []string, values []float64) {
	const left, longest, top, step = 190, 380, 44, 26
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="660" height="%d" `+
		`font-family="system-ui, sans-serif" font-size="13" role="img">
<title>%s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="14" y="26" font-weight="600">%[2]s</text>
`, top+step*len(values)+8, title)
	for i, value := range values {
		y, width, colour := top+step*i, longest*value/slices.Max(values), "#2563eb"
		if i == 0 {
			colour = "#8b949e"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+
			`<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/><text x="%.0f" y="%[2]d">%[9]s</text>`+"\n",
			left-8, y+14, labels[i], left, y, width, colour, left+width+6, whole(value))
	}
	rig.Must(b, os.MkdirAll(docs+"performance", 0o755))
	rig.Must(b, os.WriteFile(docs+"performance/"+file+".svg", []byte(svg.String()+"</svg>\n"), 0o644))
}
