// Package e2e drives the built binary against real servers.
package e2e

import (
	"os"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// shortened returns every case or, under -short as in `make test`, only the first n. FULL=1 runs them all.
func shortened[T any](n int, cases []T) []T {
	if testing.Short() {
		return cases[:min(n, len(cases))]
	}
	return cases
}
