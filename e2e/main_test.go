// Package e2e drives the built binary against real servers.
package e2e

import (
	"os"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
