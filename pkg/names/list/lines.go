package list

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vacancy/vacancy/pkg/cure"
)

// MaxLineBytes is the longest line. A file with a longer one is not a list.
const MaxLineBytes = 64 << 10

func (l *List) readLines(emit emitter) error {
	if l.options.Field != "" {
		return cure.With(fmt.Errorf("a list of one name to a line has no field %q", l.options.Field),
			"leave out %s, or end the file's name in .csv, .tsv, .json or .ndjson; --file also takes --format", l.fieldFlag)
	}
	return l.eachLine(MaxLineBytes, emit)
}

// eachLine passes on the lines that are not blank, trimmed, and counts the others.
func (l *List) eachLine(limit int, emit emitter) error {
	lines, number := scanLines(l.input, limit), 1
	for ; lines.Scan(); number++ {
		// Joining files leaves their marks in the middle.
		text := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		if text == "" {
			l.Blank++
		} else if err := emit(text, atLine(number)); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d bytes: a list has one name to a line", number, limit)
	}
	return lines.Err()
}

// decode reads UTF-8, or UTF-16 behind a byte order mark. Bytes that are neither pass through, to be refused by line.
func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func scanLines(r io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(decode(r))
	lines.Buffer(nil, limit)
	lines.Split(splitLines)
	return lines
}

// splitLines is bufio.ScanLines, with a lone CR as a line ending too.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
