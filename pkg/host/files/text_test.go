package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readSaved(t *testing.T, content string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := ReadText(path)
	return string(text), err
}

func TestTextReadsAlikeHoweverAnEditorSavedIt(t *testing.T) {
	for _, saved := range []string{"zoë", "\ufeffzoë", "\xff\xfez\x00o\x00\xeb\x00", "\xfe\xff\x00z\x00o\x00\xeb"} {
		if got, err := readSaved(t, saved); got != "zoë" || err != nil {
			t.Errorf("%q read as %q, %v", saved, got, err)
		}
	}
}

func TestTextIsReadWholeOrRefused(t *testing.T) {
	full := strings.Repeat("a", maxBytes)
	if got, err := readSaved(t, full); got != full || err != nil {
		t.Errorf("a file at the limit gave %d bytes, %v", len(got), err)
	}
	if _, err := readSaved(t, full+"a"); err == nil || !strings.Contains(err.Error(), "saved is over the limit of 1 MiB") {
		t.Errorf("a file over the limit gave %v", err)
	}
	if _, err := ReadText(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}
