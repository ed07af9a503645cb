package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/list"
)

// listFlags say how to read a command's --file.
type listFlags struct {
	Format list.Format `placeholder:"FORMAT" help:"How to read --file: lines, csv, tsv, json or ndjson. Default: by its extension, else lines."`
	Field  string      `placeholder:"NAME" help:"The column or key of --file that holds the names. A nested key is a path, as in profile.login."`
}

var errNoList = cure.With(errors.New("--format and --field describe a file of names"), "name it with --file")

// nameFile is a user's file of names, and an account of what was skipped in it.
type nameFile struct {
	*list.List
	progress *progress
	skipped  map[string]*skipped // by reason
}

type skipped struct {
	count int
	first string
	place list.Place
}

func (f listFlags) openList(path string) (*nameFile, error) {
	names, err := list.Open(path, list.Options{Format: f.Format, Field: f.Field})
	if err != nil {
		return nil, err
	}
	return &nameFile{List: names, progress: newProgress(), skipped: map[string]*skipped{}}, nil
}

func (l *nameFile) close() {
	l.progress.close()
	l.Close()
}

func (l *nameFile) showProgress() {
	if l.Count%1000 == 0 {
		l.progress.count("names read", l.Count, 0)
	}
}

func (l *nameFile) skip(name, reason string) {
	if l.skipped[reason] == nil {
		l.skipped[reason] = &skipped{first: name, place: l.Place}
	}
	l.skipped[reason].count++
}

func (l *nameFile) summarize() {
	l.progress.close()
	if l.Titles > 0 {
		fmt.Fprintf(os.Stderr, "Skipped %s above the header.\n", plural(l.Titles, "row"))
	}
	if l.Blank > 0 {
		fmt.Fprintf(os.Stderr, "Skipped %s.\n", plural(l.Blank, "blank line"))
	}
	if l.Nameless > 0 {
		fmt.Fprintf(os.Stderr, "Skipped %s with no name (the first is %s).\n", plural(l.Nameless, "record"), l.FirstNameless)
	}
	for _, reason := range slices.Sorted(maps.Keys(l.skipped)) {
		s := l.skipped[reason]
		fmt.Fprintf(os.Stderr, "Skipped %s: %s (the first is %.40q, on %s).\n", plural(s.count, "name"), printable(reason), s.first, s.place)
	}
}
