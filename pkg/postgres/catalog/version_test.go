package catalog

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
)

func TestAServerThatCanSkipChangesIsToldWhichReleaseMendsIt(t *testing.T) {
	for version, remedy := range map[int]string{
		150012: "upgrade to Postgres 15.14 or later", 150013: "",
		160000: "upgrade to Postgres 16.10 or later", 160009: "",
		170004: "upgrade to Postgres 17.6 or later", 170005: "",
		180000: "", 190001: "",
	} {
		if got := cure.Of(CheckDecoding(version)); got != remedy {
			t.Errorf("%d got %q, want %q", version, got, remedy)
		}
	}
}

func TestAServerWhoseDecodingCanUseUpMemoryIsToldWhichReleaseMendsIt(t *testing.T) {
	for version, remedy := range map[int]string{
		150013: "upgrade to Postgres 15.14 or later", 150014: "",
		160009: "upgrade to Postgres 16.10 or later", 160010: "",
		170005: "upgrade to Postgres 17.6 or later", 170006: "",
		170004: "", 180000: "",
	} {
		if got := cure.Of(CheckDecodingMemory(version)); got != remedy {
			t.Errorf("%d got %q, want %q", version, got, remedy)
		}
	}
}
