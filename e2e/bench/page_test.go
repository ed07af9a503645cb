package bench

import (
	"fmt"
	"os"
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

// show prints tables, and returns what it printed.
func show(tables ...*table) (text string) {
	for _, t := range tables {
		text += "\n" + t.String()
	}
	fmt.Println(text)
	return text
}

// publish puts tables between the page's two marks for section, and prints them.
func publish(b *testing.B, section string, tables ...*table) {
	text := show(tables...)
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
