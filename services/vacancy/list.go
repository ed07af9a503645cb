package main

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/vacancy/vacancy/pkg/namelist"
)

// list is a user's file of names, and an account of what was skipped in it.
type list struct {
	*namelist.Reader
	file     *os.File
	progress *progress
	skipped  map[string]*skipped // by reason
}

type skipped struct {
	count, firstLine int
	first            string
}

func openList(path string) (*list, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	return &list{Reader: namelist.NewReader(file), file: file, progress: newProgress(), skipped: map[string]*skipped{}}, nil
}

func (l *list) close() {
	l.progress.close()
	l.file.Close()
}

func (l *list) err() error {
	if err := l.Err(); err != nil {
		return fmt.Errorf("%s: %w", l.file.Name(), err)
	}
	if l.Line == l.Blank {
		return fmt.Errorf("%s holds no names", l.file.Name())
	}
	return nil
}

func (l *list) showProgress() {
	if (l.Line-l.Blank)%1000 == 0 {
		l.progress.count("lines read", l.Line, 0)
	}
}

func (l *list) skip(name, reason string) {
	if l.skipped[reason] == nil {
		l.skipped[reason] = &skipped{firstLine: l.Line, first: name}
	}
	l.skipped[reason].count++
}

func (l *list) summarize() {
	l.progress.close()
	if l.Blank > 0 {
		fmt.Fprintf(os.Stderr, "Skipped %s.\n", plural(l.Blank, "blank line"))
	}
	for _, reason := range slices.Sorted(maps.Keys(l.skipped)) {
		s := l.skipped[reason]
		fmt.Fprintf(os.Stderr, "Skipped %s: %s (the first is %.40q, on line %d).\n", plural(s.count, "name"), printable(reason), s.first, s.firstLine)
	}
}
