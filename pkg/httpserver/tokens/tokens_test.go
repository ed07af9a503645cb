package tokens

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantAccepted(t *testing.T, s *Set, want map[string]bool) {
	t.Helper()
	for token, accepted := range want {
		if s.Accepts(token) != accepted {
			t.Errorf("Accepts(%q) is not %t", token, accepted)
		}
	}
}

func TestNoTokenConfiguredAcceptsNone(t *testing.T) {
	wantAccepted(t, nil, map[string]bool{"": false, "any": false})
}

func TestAReloadRevokesTokensUnlessTheFileIsBad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	save(t, path, "\ufeffone\r\n# note\n\n  two \rthree")
	s, err := Open("fixed", path)
	if err != nil {
		t.Fatal(err)
	}
	wantAccepted(t, s, map[string]bool{"one": true, "two": true, "three": true, "fixed": true, "# note": false, "": false, "on": false})

	for _, bad := range []string{"# none\n", strings.Repeat("sesame\n", maxTokens+1)} {
		save(t, path, bad)
		err := s.Reload()
		if err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%.20q gave %v", bad, err)
		}
		wantAccepted(t, s, map[string]bool{"one": true, "sesame": false})
	}

	save(t, path, "four")
	if err := s.Reload(); err != nil {
		t.Fatal(err)
	}
	wantAccepted(t, s, map[string]bool{"one": false, "four": true, "fixed": true})
}
