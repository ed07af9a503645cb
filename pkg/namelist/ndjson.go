package namelist

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vacancy/vacancy/pkg/hint"
)

// readNDJSON reads a JSON value from each line.
func (l *List) readNDJSON(emit emitter) error {
	lines := &feed{rest: scanLines(l.input, MaxRecordBytes)}
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at := atLine(lines.line)
		line = strings.TrimSpace(line)
		switch {
		case line == "":
			l.Blank++
			continue
		case strings.ContainsRune(line, 0):
			return notText(at)
		case line[0] == '[':
			return hint.With(fmt.Errorf("%s starts an array, not an object", at), "if the file is one array, %s", l.readAs(JSON))
		}
		var record json.RawMessage
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return hint.With(malformed(at.String(), err), "write one whole object to a line, as `jq -c .` does")
		}
		if err := l.emitRecord(record, at, emit); err != nil {
			return err
		}
	}
}
