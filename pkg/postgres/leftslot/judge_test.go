package leftslot

import (
	"testing"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

func TestOnlyASlotThatStandsStillBehindThePrimarysWasLeft(t *testing.T) {
	type look struct {
		second         int64
		there, primary pglogrepl.LSN // 0 for no slot
		want           verdict
	}
	standby := slot.Elsewhere{Server: "other", Standby: true}
	inUse := slot.Elsewhere{Server: "other", Active: true}
	for story, c := range map[string]struct {
		host  slot.Elsewhere
		looks []look
	}{
		"left, then dropped":       {standby, []look{{0, 5, 6, suspect}, {1, 5, 7, suspect}, {12, 5, 8, left}, {24, 0, 9, harmless}}},
		"advanced, a little late":  {standby, []look{{0, 5, 6, suspect}, {12, 6, 7, harmless}, {312, 8, 9, harmless}}},
		"no longer advanced":       {standby, []look{{0, 5, 6, suspect}, {12, 6, 7, harmless}, {312, 6, 9, left}}},
		"set back by a restart":    {standby, []look{{0, 5, 6, suspect}, {12, 4, 7, left}}},
		"advanced after all":       {standby, []look{{0, 5, 6, suspect}, {12, 5, 7, left}, {24, 7, 8, harmless}}},
		"the workers were stopped": {standby, []look{{0, 5, 5, unsettled}, {60, 5, 5, unsettled}, {120, 5, 6, suspect}}},
		"nothing to be a copy of":  {standby, []look{{0, 5, 0, left}}},
		"a server that went on":    {slot.Elsewhere{Server: "other"}, []look{{0, 9, 6, left}}},
		"someone reads it":         {inUse, []look{{0, 5, 6, unsettled}, {60, 5, 7, unsettled}}},
		"the primary's own":        {slot.Elsewhere{Server: "primary"}, []look{{0, 5, 6, harmless}, {60, 5, 6, harmless}}},
	} {
		j := judge{patience: patience}
		for _, l := range c.looks {
			c.host.Holds, c.host.Confirmed = l.there != 0, l.there
			got := j.see(c.host, slot.State{Server: "primary", Exists: l.primary != 0, Confirmed: l.primary}, time.Unix(l.second, 0))
			if got != l.want {
				t.Errorf("%s, at %d s: got %s, want %s", story, l.second, got, l.want)
			}
		}
	}
}
