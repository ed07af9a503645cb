package table_test

import (
	"os"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
