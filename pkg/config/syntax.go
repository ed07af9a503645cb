package config

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/vacancy/vacancy/pkg/cure"
)

// explainSyntax gives the line of a syntax error. If the decoder stopped at a character outside ASCII,
// it names that character, since the decoder would take its first byte for the whole.
func (f *File) explainSyntax(syntax *toml.DecodeError) error {
	line, column := syntax.Position() // the column counts bytes
	text := bytes.Split(f.text, []byte("\n"))[line-1]
	// The error of a bad escape is at its backslash.
	rest := bytes.TrimPrefix(text[min(column-1, len(text)):], []byte(`\`))
	character, size := utf8.DecodeRune(rest)
	switch {
	case len(rest) == 0 || character <= unicode.MaxASCII:
		return fmt.Errorf("%s:%d: %w", f.path, line, syntax)
	case size == 1:
		return cure.With(fmt.Errorf("%s:%d: the byte 0x%X is not UTF-8", f.path, line, rest[0]), "save the file as UTF-8")
	}
	remedy := `outside quotes and after a backslash, TOML takes only ASCII, and its quotes are " and '`
	if unicode.IsSpace(character) || !unicode.IsGraphic(character) {
		remedy = "it is invisible, or looks like a space: delete it, or type a plain space in its place"
	}
	at := 1 + utf8.RuneCount(text[:len(text)-len(rest)])
	return cure.With(fmt.Errorf("%s:%d: %#U is not allowed at column %d", f.path, line, character, at), "%s", remedy)
}
