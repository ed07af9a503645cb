package source

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/hint"
)

func TestAServerThatCanSkipChangesIsToldWhichReleaseMendsIt(t *testing.T) {
	for version, cure := range map[int]string{
		150012: "upgrade to Postgres 15.13 or later", 150013: "",
		160000: "upgrade to Postgres 16.9 or later", 160009: "",
		170004: "upgrade to Postgres 17.5 or later", 170005: "",
		180000: "", 190001: "",
	} {
		if got := hint.Of(checkDecoding(version)); got != cure {
			t.Errorf("%d got %q, want %q", version, got, cure)
		}
	}
}
