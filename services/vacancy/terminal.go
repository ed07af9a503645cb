package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// printable escapes what a terminal would act on, rather than show.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// printableLines is printable, for text whose line breaks are meant.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func plural[N int | uint64](n N, noun string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(int(n), noun, ""))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func printJSON[T any](v T) error { return json.NewEncoder(os.Stdout).Encode(v) }

// columns aligns rows on standard output.
type columns struct {
	*tabwriter.Writer
	out *bufio.Writer // a tabwriter writes each cell by itself
}

func newColumns() columns {
	out := bufio.NewWriter(os.Stdout)
	return columns{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), out}
}

func (t columns) Flush() error { return errors.Join(t.Writer.Flush(), t.out.Flush()) }

func (t columns) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t")) // Flush reports a failure
}

// lineEvery spaces out progress lines where there is no terminal.
const lineEvery = 2 * time.Second

// progress shows long work on standard error: as a bar on a terminal, and
// otherwise as a line now and then.
type progress struct {
	bar     *progressbar.ProgressBar
	label   string
	total   int
	printed time.Time
}

func newProgress() *progress { return &progress{printed: time.Now()} }

// count shows that done of total is done. A total of 0 is unknown.
func (p *progress) count(label string, done, total int) {
	label = printable(label)
	changed := label != p.label || total != p.total
	p.label, p.total = label, total
	if isTerminal(os.Stderr) {
		if changed {
			p.close()
			p.bar = newBar(label, total)
		}
		_ = p.bar.Set(done) // progress is not worth failing for
		return
	}
	if time.Since(p.printed) < lineEvery {
		return
	}
	p.printed = time.Now()
	switch {
	case total > 0:
		label += fmt.Sprintf(": %d of %d", done, total)
	case done > 0:
		label += fmt.Sprintf(": %d", done)
	}
	fmt.Fprintln(os.Stderr, label)
}

// step is count, for stages that each deserve a line.
func (p *progress) step(label string, done, total int) {
	if printable(label) != p.label {
		p.printed = time.Time{}
	}
	p.count(label, done, total)
}

func newBar(label string, total int) *progressbar.ProgressBar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(24),
		progressbar.OptionThrottle(50 * time.Millisecond), progressbar.OptionClearOnFinish(),
	}
	if total == 0 {
		return progressbar.NewOptions(-1, append(options, progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0))...)
	}
	return progressbar.NewOptions(total, append(options, progressbar.OptionShowCount())...)
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
