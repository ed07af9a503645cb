package scan

import (
	"encoding/binary"
	"errors"
)

// copyReader takes a binary COPY of a name and perhaps a scope, both text, and visits each row in
// which neither is NULL. Postgres sends one message for each row, the first behind the file header,
// and pgconn writes each whole.
type copyReader struct {
	visit   func(name, scope []byte) error
	started bool
}

func (c *copyReader) Write(message []byte) (int, error) {
	const fileHeader, countBytes, lengthBytes = 19, 2, 4
	row := message
	if !c.started {
		c.started, row = true, row[min(fileHeader, len(row)):]
	}
	if len(row) == countBytes { // the trailer
		return len(message), nil
	}
	row = row[min(countBytes, len(row)):]
	var fields [2][]byte
	for i := 0; i < len(fields) && (i == 0 || len(row) > 0); i++ {
		if len(row) < lengthBytes {
			return 0, errors.New("COPY sent a short row")
		}
		length := int(int32(binary.BigEndian.Uint32(row)))
		if length == -1 { // NULL
			return len(message), nil
		}
		if length < 0 || length > len(row)-lengthBytes {
			return 0, errors.New("COPY sent a short row")
		}
		fields[i], row = row[lengthBytes:lengthBytes+length], row[lengthBytes+length:]
	}
	if len(row) > 0 {
		return 0, errors.New("COPY did not send one row to a message")
	}
	return len(message), c.visit(fields[0], fields[1])
}
