package source

import (
	"encoding/binary"
	"errors"
)

// copyReader takes a binary COPY of one text column, and visits each value that is not NULL.
// Postgres sends one message for each row, the first behind the file header, and pgconn writes each whole.
type copyReader struct {
	visit   func(name []byte) error
	started bool
}

func (c *copyReader) Write(message []byte) (int, error) {
	const fileHeader, rowHeader, trailer = 19, 6, 2
	row := message
	if !c.started {
		c.started, row = true, row[min(fileHeader, len(row)):]
	}
	if len(row) == trailer {
		return len(message), nil
	}
	if len(row) < rowHeader {
		return 0, errors.New("COPY sent a short row")
	}
	switch length := int32(binary.BigEndian.Uint32(row[2:])); {
	case length == -1: // NULL
		return len(message), nil
	case int(length) != len(row)-rowHeader:
		return 0, errors.New("COPY did not send one row to a message")
	}
	return len(message), c.visit(row[rowHeader:])
}
