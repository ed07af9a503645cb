package main

import (
	"errors"
	"regexp"
	"strings"
)

// token is a flag whose value often comes from a file, with a newline that no
// HTTP header could carry.
type token string

// UnmarshalText refuses a value that trimming would turn into "demand no token".
func (t *token) UnmarshalText(text []byte) error {
	if *t = token(strings.TrimSpace(string(text))); *t == "" && len(text) > 0 {
		return errors.New("the token is nothing but white space")
	}
	return nil
}

// line is a password or URL, less the line ending of the file that it came from.
type line string

func (l *line) UnmarshalText(text []byte) error {
	*l = line(strings.TrimRight(string(text), "\r\n"))
	return nil
}

var passwords = regexp.MustCompile(`(?i)(://[^\s:/@]*:)\S+(@)|(password=)[^\s&]+`)

// withoutPasswords is for errors that quote the command line, such as a URL given
// where a flag was expected.
func withoutPasswords(text string) string {
	return passwords.ReplaceAllString(text, "${1}${3}xxxxx${2}")
}
