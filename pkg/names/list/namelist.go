// Package list reads a list of names as people save it: one to a line, as a
// column of a table or as JSON, in an array or a value to a line; with or without
// a byte order mark, with any line ending, with blank lines and edge spaces. It streams,
// and stops with an error that names the place where a file could be read in two ways.
package list

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the longest line. A file with a longer one is not a list.
const MaxLineBytes = 64 << 10

// Reader yields the names of a list that has one to a line. List reads every format.
type Reader struct {
	Line  int // the number of the last line read
	Blank int // lines skipped so far
	lines *bufio.Scanner
	limit int
}

// NewReader reads UTF-8, or UTF-16 behind a byte order mark. Bytes that are
// neither pass through, for the caller to refuse by line.
func NewReader(r io.Reader) *Reader {
	return &Reader{lines: scanLines(r, MaxLineBytes), limit: MaxLineBytes}
}

func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func scanLines(r io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(decode(r))
	lines.Buffer(nil, limit)
	lines.Split(splitLines)
	return lines
}

// Names yields each name, trimmed. Err says whether that was all of them.
func (r *Reader) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for r.lines.Scan() {
			r.Line++
			// Joining files leaves their marks in the middle.
			name := strings.TrimSpace(strings.TrimPrefix(r.lines.Text(), "\ufeff"))
			if name == "" {
				r.Blank++
			} else if !yield(name) {
				return
			}
		}
	}
}

// Err returns what ended the reading early, if anything did.
func (r *Reader) Err() error {
	err := r.lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d bytes: a list has one name to a line", r.Line+1, r.limit)
	}
	return err
}

// splitLines is bufio.ScanLines, with a lone CR as a line ending too.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
