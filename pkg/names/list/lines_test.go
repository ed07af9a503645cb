package list

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEveryWayOfSavingAListGivesTheSameNames(t *testing.T) {
	for how, text := range map[string]string{
		"clean":            "ada\nzoë\n",
		"no final newline": "ada\nzoë",
		"CRLF":             "ada\r\nzoë\r\n",
		"CR":               "ada\rzoë\r",
		"marked":           "\ufeffada\nzoë\n",
		"joined":           "\ufeffada\n\ufeffzoë\n",
		"spaced":           "\n  ada\t\n \n\u00a0zoë \n\n",
		"UTF-16":           "\xff\xfea\x00d\x00a\x00\r\x00\n\x00z\x00o\x00\xeb\x00",
	} {
		r := New(iotest.OneByteReader(strings.NewReader(text)), "names", Options{})
		if got := slices.Collect(r.Names()); !slices.Equal(got, []string{"ada", "zoë"}) || r.Err() != nil {
			t.Errorf("%s: got %q, %v", how, got, r.Err())
		}
	}
}

func TestBadBytesAreKeptForTheCallerToRefuse(t *testing.T) {
	r := New(strings.NewReader("\ufeff\r\n\r\nzo\xeb\r\n"), "names", Options{})
	if got := slices.Collect(r.Names()); !slices.Equal(got, []string{"zo\xeb"}) || r.Place.Number != 3 || r.Blank != 2 {
		t.Errorf("got %q at line %d, after %d blank", got, r.Place.Number, r.Blank)
	}
}

func TestAnEndlessLineIsNamed(t *testing.T) {
	r := New(strings.NewReader("ada\n"+strings.Repeat("x", MaxLineBytes+1)), "names", Options{})
	if got := slices.Collect(r.Names()); len(got) != 1 || r.Err() == nil || !strings.Contains(r.Err().Error(), "line 2") {
		t.Errorf("got %d names and %v", len(got), r.Err())
	}
}
