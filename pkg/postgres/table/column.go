package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Column is a column, with domains resolved to their base type.
type Column struct {
	Name, Type    string
	Quoted        string // as the server deparses it
	TypeSchema    string
	Collation     string // ready for SQL; "" if the type has none
	Deterministic bool
	GeneratedFrom string
	Width         int // the most characters that it holds; 0 if there is no limit
}

// Textual reports whether the column can hold names.
func (c Column) Textual() bool {
	return slices.Contains([]string{"text", "varchar", "bpchar", "citext"}, c.Type)
}

const maxKeyBytes = 255

var uuidForm = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

// checkValue refuses a value that Postgres would, so that it cannot fail a
// statement shared with other callers. A nil column takes any text.
func (c *Column) checkValue(parameter, value string) error {
	switch {
	case len(value) > maxKeyBytes || !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return fmt.Errorf("%s must be UTF-8 text of at most %d bytes", parameter, maxKeyBytes)
	case c == nil || c.Textual():
	case c.Type == "uuid":
		if !uuidForm.MatchString(value) {
			return fmt.Errorf("%s must be a UUID", parameter)
		}
	default:
		size := 8 * int(c.Type[len("int")]-'0')
		if _, err := strconv.ParseInt(value, 10, size); err != nil {
			return fmt.Errorf("%s must be a %d-bit integer", parameter, size)
		}
	}
	return nil
}
