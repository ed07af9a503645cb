package wire

import (
	"reflect"
	"testing"
)

func twoColumns() *Coverage {
	return &Coverage{[]Column{
		{Schema: "public", Table: "pages", Name: "slug", Kind: "key", Scope: "tenant", ScopeType: UUIDScope, Source: ID{1}},
		{Table: "later", Name: "name", Absent: true, Source: ID{2}},
	}}
}

func TestColumnsRoundTrip(t *testing.T) {
	ids := twoColumns().Sources()
	roundTrip(t, Message{Opens: true, Forwards: ids, Probes: []Probe{{Sources: ids, Caches: []ID{{3}}}}})
	roundTrip(t, Message{Opens: true})
	roundTrip(t, Announcement{Header: Header{Coverage: twoColumns()}})
}

func TestOnlyASessionsFirstMessageDropsAColumn(t *testing.T) {
	both := twoColumns()
	if both.After(Message{}) != both || both.After(Message{Opens: true, Forwards: []ID{{3}, {2}, {1}}}) != both {
		t.Error("a coverage was replaced, though it lost nothing")
	}
	left := both.After(Message{Opens: true, Forwards: []ID{{2}, {3}}})
	if !reflect.DeepEqual(left.Sources(), []ID{{2}}) || !reflect.DeepEqual(both, twoColumns()) {
		t.Errorf("%+v is left, and the original is now %+v", left, both)
	}
}

func TestAProbeVouchesForAllThatAFilterCoversOrForNothing(t *testing.T) {
	both := Header{Coverage: twoColumns()}
	for name, c := range map[string]struct {
		probe  Probe
		header Header
		want   bool
	}{
		"more columns":    {Probe{Sources: []ID{{3}, {2}, {1}}}, both, true},
		"fewer columns":   {Probe{Sources: []ID{{1}}}, both, false},
		"no coverage":     {Probe{Sources: []ID{{1}}}, Header{}, false},
		"nothing covered": {Probe{Sources: []ID{{1}}}, Header{Coverage: &Coverage{}}, false},
	} {
		if c.probe.Vouches(c.header) != c.want {
			t.Errorf("%s: vouches is %t", name, !c.want)
		}
	}
}
