// Package tokens holds the bearer tokens that a server accepts. It keeps only their
// digests, and no error quotes one.
package tokens

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/host/files"
	"github.com/vacancy/vacancy/pkg/host/reload"
)

const maxTokens = 1000

type digest = [sha256.Size]byte

// Set is one fixed token, those in a file, or both. A nil Set accepts none.
type Set struct {
	fixed, path string
	digests     atomic.Pointer[[]digest]
}

// Open returns nil if both token and path are empty.
func Open(token, path string) (*Set, error) {
	if token == "" && path == "" {
		return nil, nil
	}
	s := &Set{fixed: token, path: path}
	return s, s.Reload()
}

// Watch has the set's file, if it has one, read again when it changes.
func (s *Set) Watch(files *reload.Files) {
	switch {
	case s == nil:
	case s.path == reload.Stdin:
		files.Add("./"+s.path, s.Reload) // for tokens, it is only a file's name
	default:
		files.Add(s.path, s.Reload)
	}
}

// Reload reads the file. After an error, the earlier tokens stand.
func (s *Set) Reload() error {
	var digests []digest
	if s.path != "" {
		text, err := files.ReadText(s.path)
		if err != nil {
			return err
		}
		for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				digests = append(digests, sha256.Sum256([]byte(line)))
			}
		}
		if len(digests) == 0 || len(digests) > maxTokens {
			return fmt.Errorf("%s holds %d tokens, and needs 1 to %d, one to a line", s.path, len(digests), maxTokens)
		}
	}
	if s.fixed != "" {
		digests = append(digests, sha256.Sum256([]byte(s.fixed)))
	}
	s.digests.Store(&digests)
	return nil
}

// Accepts takes a time that does not depend on which token matches, or how nearly.
func (s *Set) Accepts(token string) bool {
	if s == nil || token == "" {
		return false
	}
	given, found := sha256.Sum256([]byte(token)), 0
	for _, known := range *s.digests.Load() {
		found |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	return found == 1
}
