// Package pgcopy reads the output of a binary COPY.
package pgcopy

import (
	"encoding/binary"
	"errors"
)

// Column takes a COPY of one text column, and visits each value that is not NULL.
// Postgres sends one message
// for each row, the first behind the file header, and pgconn writes each whole.
type Column struct {
	Visit   func(name []byte) error
	started bool
}

func (c *Column) Write(message []byte) (int, error) {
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
	return len(message), c.Visit(row[rowHeader:])
}
