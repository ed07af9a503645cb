package list

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// readTable reads one column of a table.
func (l *List) readTable(emit emitter) error {
	separators := ",;\t|"
	if l.options.Format == TSV {
		separators = "\t,;|"
	}
	lines := scanLines(l.input, MaxRecordBytes)
	h, err := readHead(&feed{rest: lines, comments: l.comments}, separators)
	if err != nil {
		return err
	}
	if top := h.top(); top >= 0 && jsonStart.MatchString(h.lines[top]) {
		return l.foundJSON(h.lines[top], atLine(top+1))
	}
	layOut := l.namedColumn
	if l.options.Field == "" {
		layOut = l.loneColumn
	}
	t, err := layOut(h)
	if err != nil {
		return err
	}
	last := t.header.last // the last line accounted for
	source := newRows(&feed{ahead: h.lines[last:], rest: lines, line: last, comments: l.comments}, t.separator)
	for {
		r, err := source.next()
		if errors.Is(err, io.EOF) {
			l.Blank += r.last - last
			return nil
		} else if err != nil {
			return err
		}
		l.Blank, last = l.Blank+r.first-last-1, r.last
		switch {
		case r.filled() == 0:
			l.Blank++
			continue
		case t.header.cells == nil:
			err = l.fitLone(&t, r)
		case t.header.filled() > 1 && slices.EqualFunc(r.cells, t.header.cells, strings.EqualFold):
			continue // joining files repeats their header
		default:
			err = t.fit(r, separators)
		}
		if err == nil {
			err = emit(r.cells[t.column], r.place())
		}
		if err != nil {
			return err
		}
	}
}

// fitLone checks that a table with no header keeps to the column of its first row.
func (l *List) fitLone(t *layout, r row) error {
	switch {
	case l.options.Field != "":
		return fmt.Errorf("no header names %q near the start: the first text is on %s", l.options.Field, r.place())
	case r.filled() > 1:
		return l.several(r.cells, "column", r.place())
	case t.column >= 0 && t.column != r.firstFilled():
		return cure.With(fmt.Errorf("%s has %s in column %d, but the rows above use column %d",
			r.place(), listed(r.cells), r.firstFilled()+1, t.column+1),
			"keep the names in one column")
	}
	t.column = r.firstFilled()
	return nil
}

// fit checks that a row's cells line up with the header. A row may leave off
// cells after the name, and may add empty ones.
func (t layout) fit(r row, separators string) error {
	width := len(t.header.cells)
	switch {
	case len(r.cells) > width && (row{cells: r.cells[width:]}).filled() > 0:
		return cure.With(fmt.Errorf("%s has %d cells, but the header on %s has %d", r.place(), len(r.cells), t.header.place(), width),
			"put quotes around a cell that holds %q, and give each column a header", t.separator)
	case len(r.cells) <= t.column, len(r.cells) == 1 && width > 1 && strings.ContainsAny(r.cells[0], separators):
		return cure.With(fmt.Errorf("%s has only %d of the %d cells of the header on %s", r.place(), len(r.cells), width, t.header.place()),
			"separate its cells with %q, or delete it if it is a note", t.separator)
	}
	return nil
}
