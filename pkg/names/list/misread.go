package list

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// Lines and tables take any text for a name, so a file of another kind would give
// names that nobody has, and all would be available. This file refuses such files.

// maxHeld is the most names that wait for one with no apostrophe. They are also held to MaxRecordBytes.
const maxHeld = 10_000

var (
	// jsonStart is the first line of an array or object. Names such as [clan]ann and {ann} do not match.
	jsonStart = regexp.MustCompile(`^[\x1e\s]*[\[{][\s\[{]*(?:"|[\]},\s]*$)`)
	// jsonKey is a line that starts with a key of an object, whatever came before it.
	jsonKey = regexp.MustCompile(`^[\x1e\s,\[{]*"[^"]*"\s*:`)
)

// readPlain reads lines or a table with read, and passes on the names unless they show a misreading.
func (l *List) readPlain(read func(emitter) error, emit emitter) error {
	a := apostrophes{list: l, emit: emit}
	first := true
	err := read(func(name string, at Place) error {
		if jsonKey.MatchString(name) || first && l.options.Format == Lines && jsonStart.MatchString(name) {
			return l.foundJSON(name, at)
		}
		first = false
		return a.take(name, at)
	})
	return cmp.Or(a.settle(), err)
}

// foundJSON is the error for text that is JSON where a name or a row should be.
func (l *List) foundJSON(text string, at Place) error {
	likely := NDJSON
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		likely = JSON
	}
	return cure.With(fmt.Errorf("%s holds JSON, not a plain name: %.40q", at, text),
		"%s, and name the key that holds the names with %s", l.readAs(likely), l.fieldFlag)
}

// apostrophes holds names back for as long as all start with ', which exports put before
// text so that a spreadsheet takes no cell for a formula. One name without it clears the list.
type apostrophes struct {
	list    *List
	emit    emitter
	cleared bool
	held    []placedName
	bytes   int  // of the names held
	marked  int  // how many of them start with '
	headed  bool // whether the first does not, and may be a header
}

type placedName struct {
	name string
	at   Place
}

func (a *apostrophes) take(name string, at Place) error {
	if a.cleared || name == "" || a.list.comments && isComment(name) {
		return a.emit(name, at)
	}
	a.held, a.bytes = append(a.held, placedName{name, at}), a.bytes+len(name)
	switch {
	case name[0] == '\'':
		a.marked++
	case strings.Trim(name, "0123456789") == "": // an export leaves numbers as they are
	case len(a.held) == 1 && a.list.options.Field == "":
		a.headed = true
	default:
		return a.release()
	}
	if len(a.held) == maxHeld || a.bytes >= MaxRecordBytes {
		return a.settle()
	}
	return nil
}

// settle decides on the names held. One apostrophe is too few to refuse a plain list, or one that may have no header.
func (a *apostrophes) settle() error {
	needed := 1
	if a.headed || a.list.options.Format == Lines {
		needed = 2
	}
	if a.cleared || a.marked < needed {
		return a.release()
	}
	last := a.held[len(a.held)-1]
	return markedAsText(fmt.Errorf("the names up to %s start with an apostrophe (')", last.at))
}

func (a *apostrophes) release() error {
	held := a.held
	a.cleared, a.held = true, nil
	for _, h := range held {
		if err := a.emit(h.name, h.at); err != nil {
			return err
		}
	}
	return nil
}

func markedAsText(found error) error {
	return cure.With(fmt.Errorf("%w, which an export puts before text so that spreadsheets take no cell for a formula", found),
		"remove the ' from the start of each cell, or export the list as JSON or NDJSON, whose names are read exactly")
}
