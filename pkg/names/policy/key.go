package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// MaxKeyBytes is the longest key that can be asked about.
const MaxKeyBytes = 2048

// ForKeys returns the policy for one of wire's kinds of key. It refuses only what the column could not hold, and
// normalises the rest to the text that Postgres prints. size is the bits of an integer, or the characters of
// a text, if those have a limit.
func ForKeys(kind string, size int) Policy {
	if kind == wire.IntegerKey {
		return Policy{keyKind: kind, keyBits: size}
	}
	return Policy{keyKind: kind, max: cmp.Or(size, MaxKeyBytes)}
}

func (p *Policy) printKey(key string) (printed string, broken Rule) {
	switch p.keyKind {
	case wire.UUIDKey:
		return printUUID(key)
	case wire.IntegerKey:
		return printInteger(key, p.keyBits)
	case wire.BytesKey:
		return printBytes(key)
	}
	switch {
	case !utf8.ValidString(key) || strings.ContainsRune(key, 0):
		return "", Encoding
	case len(key) > MaxKeyBytes || len(key) > p.max && utf8.RuneCountInString(key) > p.max:
		return "", TooLong
	}
	return key, ""
}

func (p *Policy) explainKey() string {
	switch p.keyKind {
	case wire.UUIDKey:
		return "a key must be a UUID"
	case wire.IntegerKey:
		return fmt.Sprintf("a key must be a %d-bit integer, in decimal", p.keyBits)
	case wire.BytesKey:
		return fmt.Sprintf("a key must be at most %d bytes, in hex", MaxKeyBytes)
	}
	if p.max < MaxKeyBytes {
		return fmt.Sprintf("a key must be UTF-8 text of at most %d characters and %d bytes, with no NUL", p.max, MaxKeyBytes)
	}
	return fmt.Sprintf("a key must be UTF-8 text of at most %d bytes, with no NUL", MaxKeyBytes)
}

// uuidSpelling matches what Postgres reads as a UUID, within any braces.
var uuidSpelling = regexp.MustCompile(`^[[:xdigit:]]{4}(-?[[:xdigit:]]{4}){7}$`)

func printUUID(key string) (string, Rule) {
	if len(key) == 36 && key[8] == '-' && key[13] == '-' && key[18] == '-' && key[23] == '-' && countSmallHex(key) == 32 {
		return key, ""
	}
	if strings.HasPrefix(key, "{") && strings.HasSuffix(key, "}") {
		key = key[1 : len(key)-1]
	}
	if !uuidSpelling.MatchString(key) {
		return "", Type
	}
	key = strings.ToLower(strings.ReplaceAll(key, "-", ""))
	return key[:8] + "-" + key[8:12] + "-" + key[12:16] + "-" + key[16:20] + "-" + key[20:], ""
}

func printInteger(key string, bits int) (string, Rule) {
	n, err := strconv.ParseInt(key, 10, bits)
	if err != nil {
		return "", Type
	}
	var room [len("-9223372036854775808")]byte
	if printed := strconv.AppendInt(room[:0], n, 10); string(printed) != key {
		return string(printed), ""
	}
	return key, ""
}

func printBytes(key string) (string, Rule) {
	const prefix = `\x`
	digits := key
	if len(key) >= 2 && (key[:2] == prefix || strings.EqualFold(key[:2], "0x")) {
		digits = key[2:]
	}
	if len(digits) > 2*MaxKeyBytes {
		return "", TooLong
	}
	small := strings.ToLower(digits)
	switch {
	case len(digits)%2 != 0 || countSmallHex(small) != len(digits):
		return "", Type
	case small == digits && strings.HasPrefix(key, prefix):
		return key, ""
	}
	return prefix + small, ""
}

// smallHex is 1 for the digits of hex as Postgres prints it. A table has no branch to mispredict on random keys.
var smallHex = func() (table [256]uint8) {
	for _, c := range "0123456789abcdef" {
		table[c] = 1
	}
	return table
}()

func countSmallHex(text string) (n int) {
	for i := range len(text) {
		n += int(smallHex[text[i]])
	}
	return n
}
