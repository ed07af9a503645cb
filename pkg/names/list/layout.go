package list

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// headLines is how many lines with text are searched for a table's separator and header.
const headLines = 100

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([\t !#-~])"?[,;\t ]*$`)

// head is the start of a table.
type head struct {
	lines      []string
	skip       int    // how many of them are no part of the table
	separators string // those that it may use, the likeliest first
	comments   bool
}

func readHead(f *feed, separators string) (head, error) {
	h := head{separators: separators, comments: f.comments}
	for filled, size := 0, 0; filled < headLines && size < MaxRecordBytes; {
		text, err := f.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return h, err
		}
		h.lines, size = append(h.lines, text), size+len(text)+1
		if strings.TrimSpace(text) == "" {
			continue
		}
		filled++
		if filled > 1 {
			continue
		}
		if strings.ContainsRune(text, 0) {
			return h, notText(atLine(f.line))
		}
		if stated := separatorLine.FindStringSubmatch(text); stated != nil {
			h.skip, h.separators = f.line, stated[1]
		}
	}
	return h, nil
}

// top returns the index of the first line with text, or -1.
func (h head) top() int {
	return slices.IndexFunc(h.lines, func(line string) bool { return strings.TrimSpace(line) != "" })
}

// reading is the head, split at one of the separators that it may use.
type reading struct {
	separator rune
	rows      []row // those with text
	err       error // of the first row that could not be split
}

func (h head) readings() (all []reading) {
	for _, separator := range h.separators {
		r := reading{separator: separator}
		source := newRows(&feed{ahead: h.lines[h.skip:], line: h.skip, comments: h.comments}, separator)
		for {
			next, err := source.next()
			if errors.Is(err, errQuote) {
				if len(r.rows) == 0 && r.err == nil {
					r.err = err
				}
				continue
			} else if err != nil {
				break // reading the table itself will meet any error again
			}
			if next.filled() > 0 {
				r.rows = append(r.rows, next)
			}
		}
		all = append(all, r)
	}
	return all
}

// support counts the rows that the separator splits. It is 0 where they are so
// few, and the top row is not one, that the character is more likely part of a name.
func (r reading) support() (split int) {
	first := slices.IndexFunc(r.rows, func(r row) bool { return len(r.cells) > 1 })
	if first < 0 {
		return 0
	}
	for _, row := range r.rows[first:] {
		if len(row.cells) > 1 {
			split++
		}
	}
	if first > 0 && (split == 1 || 2*split <= len(r.rows)-first) {
		return 0
	}
	return split
}

// likeliest returns the reading that splits the most rows; the first, in a tie.
func likeliest(readings []reading) reading {
	return slices.MaxFunc(readings, func(a, b reading) int { return a.support() - b.support() })
}

// widest returns the row that looks most like a header. There must be a row.
func (r reading) widest() row {
	return slices.MaxFunc(r.rows, func(a, b row) int { return a.filled() - b.filled() })
}

// layout says where a table's names are.
type layout struct {
	separator rune
	header    row // with no cells, if the table has none
	column    int
}

// loneColumn lays out a table that was given no field.
func (l *List) loneColumn(h head) (layout, error) {
	r := likeliest(h.readings())
	if len(r.rows) > 0 && r.widest().filled() > 1 {
		return layout{}, l.several(r.widest().cells, "column", r.widest().place())
	}
	return layout{separator: r.separator, header: row{last: h.skip}, column: -1}, nil
}

// namedColumn lays out a table by the row that holds the list's field.
func (l *List) namedColumn(h head) (layout, error) {
	readings := h.readings()
	r, index := findHeader(readings, l.options.Field)
	if index < 0 {
		if marked, i := findHeader(readings, "'"+l.options.Field); i >= 0 {
			at := marked.rows[i].place()
			return layout{}, markedAsText(fmt.Errorf("the header on %s has an apostrophe (') before %q", at, l.options.Field))
		}
		r = likeliest(readings)
		if r.err != nil {
			return layout{}, r.err
		} else if len(r.rows) == 0 {
			return layout{separator: r.separator, header: row{last: len(h.lines)}, column: -1}, nil
		}
		_, err := l.pick(l.options.Field, r.widest().cells, "column", r.widest().place().String())
		return layout{}, err
	}
	header := r.rows[index]
	// A row above is a title if it is set apart, narrower or a phrase. Otherwise it
	// may be the true header or a name, and what matched the field only a value.
	if index > 0 {
		above := r.rows[index-1]
		if above.last+1 == header.first && above.filled() >= header.filled() && !strings.Contains(above.cells[above.firstFilled()], " ") {
			return layout{}, cure.With(
				fmt.Errorf("%q is on %s, but the header may be above it: %s has %s",
					l.options.Field, header.place(), r.rows[0].place(), listed(r.rows[0].cells)),
				"give one of those to %s or, if they are a title, delete it", l.fieldFlag)
		}
	}
	l.Titles = index
	column, err := l.pick(l.options.Field, header.cells, "column", header.place().String())
	if err != nil {
		return layout{}, err
	}
	// A title such as "Sorted by,username" holds the field too.
	for _, below := range r.rows[index+1:] {
		if found := matches(below.cells, l.options.Field); found != nil && !slices.Contains(found, column) {
			return layout{}, cure.With(
				fmt.Errorf("either %s or %s could be the header: they have %q in different columns",
					header.place(), below.place(), l.options.Field),
				"delete the rows above the header, or give the column of names a header that no other cell holds")
		}
	}
	return layout{r.separator, header, column}, nil
}

// findHeader returns the first row of several cells that holds field. Failing
// that, it is the first that holds nothing else, which could have been a title.
// The index is -1 if there is neither.
func findHeader(readings []reading, field string) (found reading, index int) {
	index = -1
	for _, r := range readings {
		i := slices.IndexFunc(r.rows, func(r row) bool { return r.filled() > 1 && matches(r.cells, field) != nil })
		if i >= 0 && (index < 0 || r.rows[i].first < found.rows[index].first) {
			found, index = r, i
		}
	}
	if index >= 0 {
		return found, index
	}
	found = likeliest(readings)
	return found, slices.IndexFunc(found.rows, func(r row) bool { return matches(r.cells, field) != nil })
}
