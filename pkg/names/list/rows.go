package list

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/vacancy/vacancy/pkg/cure"
)

// row is one record of a table. A quoted cell may run over several lines.
type row struct {
	cells       []string // trimmed
	first, last int      // its lines
}

func (r row) place() Place { return atLine(r.first) }

// filled counts the cells that are not empty.
func (r row) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

func (r row) firstFilled() int {
	return slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" })
}

// feed hands encoding/csv one line at a time. That gives it every kind of line
// ending, and bounds a row, which an unclosed quote would make as long as the file.
type feed struct {
	ahead    []string       // lines already scanned, which come first
	rest     *bufio.Scanner // nil to stop after those
	comments bool           // whether to quote lines that start with #, so that each is one cell

	line   int    // the number of the last line handed out
	text   string // that line
	unread string // what Read has yet to copy of it
	first  int    // the first line of the row being read
	size   int    // that row's bytes so far
}

// next returns the next line, or io.EOF.
func (f *feed) next() (text string, err error) {
	switch {
	case len(f.ahead) > 0:
		text, f.ahead = f.ahead[0], f.ahead[1:]
	case f.rest == nil:
		return "", io.EOF
	case f.rest.Scan():
		// Joining files leaves their marks in the middle.
		text = strings.TrimPrefix(f.rest.Text(), "\ufeff")
	case errors.Is(f.rest.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("line %d is over the limit of %d bytes", f.line+1, MaxRecordBytes)
	default:
		return "", cmp.Or(f.rest.Err(), io.EOF)
	}
	f.line++
	return text, nil
}

func (f *feed) Read(p []byte) (n int, err error) {
	if f.unread == "" {
		if f.text, err = f.next(); err != nil {
			return 0, err
		}
		if f.size == 0 {
			f.first = f.line
			if f.comments && isComment(f.text) {
				f.text = `"` + strings.ReplaceAll(f.text, `"`, `""`) + `"`
			}
		}
		if f.size > 0 || f.text != "" { // encoding/csv skips empty lines between rows
			f.size += len(f.text) + 1
		}
		if f.size > MaxRecordBytes {
			return 0, cure.With(fmt.Errorf("the row that starts on line %d is over the limit of %d bytes", f.first, MaxRecordBytes),
				"look there for a quote that is never closed")
		}
		f.unread = f.text + "\n"
	}
	n = copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// rows splits a feed at one separator.
type rows struct {
	feed *feed
	csv  *csv.Reader
}

func newRows(f *feed, separator rune) rows { return rows{f, newCSV(f, separator)} }

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	// Trimming would swallow a separator that is itself a space.
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = separator, -1, !unicode.IsSpace(separator)
	return c
}

var errQuote = errors.New("a quote that is not closed at the end of its cell")

// next returns the next row that is not an empty line, or io.EOF. It can go on after errQuote.
func (r rows) next() (row, error) {
	f := r.feed
	f.size = 0
	cells, err := r.csv.Read()
	if errors.Is(err, csv.ErrBareQuote) && f.first == f.line {
		// A quote inside a plain cell, as in 5'11", is text. Leniency gets one line only,
		// because over a whole file it lets an unclosed quote swallow the rows below.
		lenient := newCSV(strings.NewReader(f.text+"\n"), r.csv.Comma)
		lenient.LazyQuotes = true
		if loose, looseErr := lenient.Read(); looseErr == nil && !strings.HasSuffix(loose[len(loose)-1], "\n") {
			cells, err = loose, nil
		}
	}
	if _, malformed := errors.AsType[*csv.ParseError](err); malformed {
		err = cure.With(fmt.Errorf("line %d has %w", f.first, errQuote),
			`put the whole cell in quotes, and write each quote inside it as ""`)
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return row{cells, f.first, f.line}, err
}
