package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func twoColumns() *Coverage {
	return &Coverage{[]Column{
		{Schema: "public", Table: "pages", Name: "slug", Kind: "key", Scope: "tenant", ScopeType: UUIDScope, Source: ID{1}},
		{Table: "later", Name: "name", Absent: true, Source: ID{2}},
	}}
}

func comesBack[T Value](t *testing.T, want T) {
	t.Helper()
	if got, err := Decode[T](Encode(want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestTaggedValuesRoundTrip(t *testing.T) {
	ids := twoColumns().Sources()
	comesBack(t, Message{Opens: true, Forwards: ids, Probes: []Probe{{Sources: ids, Caches: []ID{{3}}}}})
	comesBack(t, Message{Opens: true})
	comesBack(t, Announcement{Header: Header{Coverage: twoColumns()}})
}

// If it came back nil, the filter would be taken for one with untagged keys, and a zero source id would vouch for it.
func TestACoverageWithNoColumnsLeftIsStillTagged(t *testing.T) {
	for _, empty := range []*Coverage{{}, twoColumns().After(Message{Opens: true})} {
		want := Header{Coverage: empty}
		comesBack(t, want)
		var got Header
		text, err := json.Marshal(want)
		if err != nil || json.Unmarshal(text, &got) != nil || got.Coverage == nil {
			t.Errorf("it is lost in %s: %v", text, err)
		}
	}
}

func TestUntaggedValuesAreEncodedAsInVersion1(t *testing.T) {
	var snapshot bytes.Buffer
	if err := WriteSnapshot(&snapshot, v1Header(), v1Filter()); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string][]byte{
		"message": Encode(v1Message()), "probe": Encode(v1Probe()), "announcement": Encode(v1Announcement()), "snapshot": snapshot.Bytes(),
	} {
		if want := golden(t, name); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", name, got, want)
		}
	}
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
	tagged, untagged := Header{Coverage: twoColumns()}, Header{Source: ID{1}}
	for name, c := range map[string]struct {
		probe  Probe
		header Header
		want   bool
	}{
		"more columns":       {Probe{Sources: []ID{{3}, {2}, {1}}}, tagged, true},
		"fewer columns":      {Probe{Sources: []ID{{1}}}, tagged, false},
		"an untagged probe":  {Probe{Source: ID{1}}, tagged, false},
		"an untagged filter": {Probe{Sources: []ID{{1}}}, untagged, false},
		"nothing covered":    {Probe{Sources: []ID{{1}}}, Header{Coverage: &Coverage{}}, false},
	} {
		if c.probe.Vouches(c.header) != c.want {
			t.Errorf("%s: vouches is %t", name, !c.want)
		}
	}
}
