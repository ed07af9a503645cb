package pgurl

import (
	"testing"
)

func TestEveryTargetSessionAttrsIsKept(t *testing.T) {
	type accepted struct{ primary, readOnlyPrimary, standby bool }
	for attrs, want := range map[string]accepted{
		"any":            {true, true, true},
		"primary":        {true, true, false},
		"read-write":     {true, false, false},
		"read-only":      {false, true, true},
		"standby":        {false, false, true},
		"prefer-standby": {false, false, true},
	} {
		target, err := ParseAny("host=127.0.0.1 target_session_attrs=" + attrs)
		if err != nil {
			t.Fatal(err)
		}
		d := target.Demand
		got := accepted{d.Accepts(false, false), d.Accepts(false, true), d.Accepts(true, false)}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", attrs, got, want)
		}
	}
}
