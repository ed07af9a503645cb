// Package list reads a list of names as people save it: one to a line, as a
// column of a table or as JSON, in an array or a value to a line; with or without
// a byte order mark, with any line ending, with blank lines and edge spaces. It streams,
// and stops with an error that names the place where a file could be read in two ways.
package list

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// MaxRecordBytes is the longest row of a table, item of an array, or line of NDJSON.
const MaxRecordBytes = 1 << 20

// Format is the layout of a list.
type Format string

// The formats.
const (
	Lines  Format = "lines"
	CSV    Format = "csv"
	TSV    Format = "tsv"
	JSON   Format = "json"
	NDJSON Format = "ndjson" // a JSON value to a line, also called JSON Lines
)

func formatOf(path string) Format {
	switch f := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); f {
	case CSV, TSV, JSON, NDJSON:
		return f
	case "jsonl":
		return NDJSON
	}
	return Lines
}

// Options say how to read a list.
type Options struct {
	Format Format // by the extension of the list's name, if empty
	Field  string // the column or key that holds the names, or a path of keys such as profile.login; needed if there are several
}

// Place is where a name stands in its list.
type Place struct {
	Unit   string // "line" or "item"
	Number int    // from 1
}

func (p Place) String() string { return fmt.Sprintf("%s %d", p.Unit, p.Number) }

func atLine(number int) Place { return Place{"line", number} }

// List yields the names of one list, in any format, and counts what it skips.
type List struct {
	Name          string // what errors call the list
	Place         Place  // of the last name
	Count         int    // names so far
	Blank         int    // empty lines and rows
	Titles        int    // rows above a table's header
	Nameless      int    // rows and items whose name is empty or null
	FirstNameless Place

	options   Options
	fieldFlag string  // the flag that sets options.Field, for cures
	verbatim  bool    // whether Lines was asked for, so that any line is a name
	reserved  bool    // whether it is a reserved list, which has no flag for its format
	comments  bool    // whether a row that starts with # is left whole, as a comment
	loneKey   *string // of the JSON objects so far, when there is no field
	input     io.ReadCloser
	err       error
}

// Open opens the list at path, or standard input for "-".
func Open(path string, options Options) (*List, error) {
	if path == "-" {
		return New(os.Stdin, "standard input", options), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l := New(file, path, options)
	l.input = file
	return l, nil
}

// New returns the list that r holds.
func New(r io.Reader, name string, options Options) *List {
	verbatim := options.Format == Lines
	options.Format = cmp.Or(options.Format, formatOf(name))
	return &List{Name: name, options: options, fieldFlag: "--field", verbatim: verbatim, input: io.NopCloser(r)}
}

// Close closes the file that Open opened.
func (l *List) Close() error { return l.input.Close() }

// Names reads the list, and can be used once. Err says whether that was all of it.
func (l *List) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		err := l.read(func(name string, at Place) error {
			switch {
			case strings.TrimSpace(name) == "":
				l.Nameless++
				l.FirstNameless = cmp.Or(l.FirstNameless, at)
				return nil
			case len(name) > MaxLineBytes:
				return fmt.Errorf("the name on %s is over the limit of %d bytes", at, MaxLineBytes)
			}
			l.Count++
			l.Place = at
			if !yield(name) {
				return errStopped
			}
			return nil
		})
		switch {
		case errors.Is(err, errStopped):
		case err != nil:
			l.err = fmt.Errorf("%s: %w", l.Name, err)
		case l.Count == 0:
			l.err = fmt.Errorf("%s holds no names", l.Name)
		}
	}
}

// Err returns what ended the reading early, or says that the list has no names.
func (l *List) Err() error { return l.err }

// emitter takes each name that a format finds. Its error ends the reading.
type emitter func(name string, at Place) error

// errStopped says that the caller of Names wants no more.
var errStopped = errors.New("stopped")

func (l *List) read(emit emitter) error {
	switch l.options.Format {
	case Lines:
		if l.verbatim {
			return l.readLines(emit)
		}
		return l.readPlain(l.readLines, emit)
	case CSV, TSV:
		return l.readPlain(l.readTable, emit)
	case JSON:
		return l.readJSON(emit)
	case NDJSON:
		return l.readNDJSON(emit)
	}
	return cure.With(fmt.Errorf("%q is not a format", l.options.Format), "use lines, csv, tsv, json or ndjson")
}

// readAs says how to have the list read in another format, for cures.
func (l *List) readAs(format Format) string {
	if l.reserved {
		return fmt.Sprintf("end the file's name in .%s", format)
	}
	return fmt.Sprintf("give --format %s", format)
}

func notText(at Place) error {
	return cure.With(fmt.Errorf("%s is not UTF-8 text", at), "save the file as UTF-8")
}
