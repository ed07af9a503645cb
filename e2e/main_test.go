// Package e2e drives the built binary against real servers.
package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// documented returns the fenced block of a Markdown file that holds text.
func documented(t *testing.T, file, text string) string {
	t.Helper()
	page, err := os.ReadFile(file)
	rig.Must(t, err)
	for i, part := range strings.Split(string(page), "```") {
		if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(block, text) {
			return block
		}
	}
	t.Fatalf("%s has no block with %q", file, text)
	return ""
}
