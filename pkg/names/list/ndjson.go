package list

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
)

// readNDJSON reads a JSON value from each line.
func (l *List) readNDJSON(emit emitter) error {
	return l.eachLine(MaxRecordBytes, func(line string, at Place) error {
		switch {
		case strings.ContainsRune(line, 0):
			return notText(at)
		case line[0] == '[':
			return cure.With(fmt.Errorf("%s starts an array, not an object", at), "if the file is one array, %s", l.readAs(JSON))
		}
		var record json.RawMessage
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			return cure.With(malformed(at.String(), err), "write one whole object to a line, as `jq -c .` does")
		}
		return l.emitRecord(record, at, emit)
	})
}
