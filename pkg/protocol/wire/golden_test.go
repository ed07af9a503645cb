package wire

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/vacancy/vacancy/pkg/bloom"
)

// The files in testdata stand for data that users have stored. Never
// regenerate them: a new format gets a directory of its own.
func golden(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/v2/" + name + ".bin")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sampleProbe() Probe {
	return Probe{Sources: []ID{{0: 5, 15: 5}}, Tokens: []Token{{Sender: 1, Nonce: 2}, {Sender: 1 << 63, Nonce: 1 << 40}}}
}

func sampleMessage() Message {
	return Message{
		ID: ID{1}, Prev: ID{2}, Server: ID{3}, Chain: ID{4}, Position: 0x1_6b37_4d48,
		Keys: Keys("\x05alice\x00\x08иван"), Probes: []Probe{sampleProbe()}, Deleted: 6,
	}
}

func sampleHeader() Header {
	return Header{
		Scan: ID{7}, Generation: 3, Server: ID{5}, Subject: `"public"."users"."username"`, After: Link{Seq: 42, ID: ID{1}},
		Geometry: bloom.Geometry{Blocks: 3, Probes: 9}, Capacity: 90, Rate: 0.001, Names: 5, Deleted: 1,
		Coverage: twoColumns(), Position: 1 << 40,
	}
}

func sampleAnnouncement() Announcement {
	return Announcement{Object: "3-0a", Header: sampleHeader(), Choice: Choice{RebuildRequest{Capacity: 90, Rate: 0.001}, 0.01}}
}

func sampleFilter() *bloom.Filter {
	f := bloom.New(sampleHeader().Geometry)
	for _, key := range []string{"alice", "bob", "иван", "", "a.rather.longer.name@example.com"} {
		f.Add(bloom.Sum([]byte(key)))
	}
	return f
}

func opens[T Value](t *testing.T, name string, want T) {
	t.Helper()
	if got, err := Decode[T](golden(t, name)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
	}
}

func TestVersion2ValuesStillOpen(t *testing.T) {
	opens(t, "message", sampleMessage())
	opens(t, "probe", sampleProbe())
	opens(t, "announcement", sampleAnnouncement())
}

func TestVersion2SnapshotStillHoldsItsNames(t *testing.T) {
	data := golden(t, "snapshot")
	h, f, err := ReadSnapshot(bytes.NewReader(data), uint64(len(data)))
	if err != nil || !reflect.DeepEqual(h, sampleHeader()) {
		t.Fatalf("header %+v, %v", h, err)
	}
	if !reflect.DeepEqual(f, sampleFilter()) {
		t.Error("the same keys now set other bits, so stored filters would miss names")
	}
	if !f.Has(bloom.Sum([]byte("alice"))) || f.Has(bloom.Sum([]byte("carol"))) {
		t.Error("want alice present and carol absent")
	}
}

func TestOnlyTheChoiceIsReadFromVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/announcement-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	if choice, err := DecodeFirstChoice(data); err != nil || choice != sampleAnnouncement().Choice {
		t.Errorf("got %+v, %v", choice, err)
	}
	_, err = Decode[Announcement](data)
	wantRefusal(t, "the whole announcement", err, "format version 1")
}
