package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vacancy/vacancy/pkg/bloom"
)

// summed appends the checksum, so that a reader goes on to what it covers.
func summed(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
}

func sealed(body []byte) []byte { return summed(append([]byte{Version}, body...)) }

func wantRefusal(t *testing.T, what string, err error, cause string) {
	t.Helper()
	if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got %v, want unreadable with %q", what, err, cause)
	}
}

func roundTrip[T Value](t *testing.T, want T) {
	t.Helper()
	data := Encode(want)
	got, err := Decode[T](data)
	clear(data) // the result must share no memory with it
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestEveryValueRoundTrips(t *testing.T) {
	roundTrip(t, Message{})
	roundTrip(t, sampleMessage())
	roundTrip(t, sampleProbe())
	roundTrip(t, sampleHeader())
	roundTrip(t, sampleAnnouncement())
	roundTrip(t, Token{Sender: math.MaxUint64, Nonce: 1})
	roundTrip(t, NodeReport{ID: "api-1", Reason: Loading})
	roundTrip(t, NodeReport{
		ID: "api-1", Fresh: true, StalenessMS: new(int64(0)), Needs: Needs{Refusal: &Refusal{Object: "3-a", Cause: "torn"}},
		Checks: Checks{ByReason: map[string]uint64{"absent": 4}},
	})
	roundTrip(t, WorkerReport{ID: "worker-1", Active: true, Snapshot: new(sampleAnnouncement()), Rebuilding: &Rebuild{Phase: Scanning}})
	roundTrip(t, RebuildRequest{Capacity: 10, Rate: 0.01})
	roundTrip(t, RebuildTicket{Worker: "worker-1", Generation: 2})
	roundTrip(t, VerifyRequest{Hashes: []bloom.Hash{0, math.MaxUint64}})
	roundTrip(t, VerifyReply{Fresh: true, Scan: ID{1}, Missing: []int{0, 7}})
}

func TestAMarkTellsProbesApartByContentAndPlace(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Probe)
		same   bool
	}{
		"a transaction id, which only some workers add": {func(p *Probe) { p.XID = 9 }, true},
		"another place":  {func(p *Probe) { p.LSN++ }, false},
		"another token":  {func(p *Probe) { p.Tokens[1].Nonce++ }, false},
		"another source": {func(p *Probe) { p.Sources[0][0]++ }, false},
		"other columns":  {func(p *Probe) { p.Sources = []ID{{1}} }, false},
	} {
		changed := sampleProbe()
		c.change(&changed)
		if same := changed.Mark() == sampleProbe().Mark(); same != c.same {
			t.Errorf("%s: the mark is the same: %t", name, same)
		}
	}
}

func TestAnyKeysRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 256)).Draw(t, "keys")
		want = append(want, nil, make([]byte, 256))
		var m Message
		for _, key := range want {
			m.Keys = m.Keys.Append(key)
		}
		m, err := Decode[Message](Encode(m))
		if got := slices.Collect(m.Keys.All()); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestIDRoundTripsAsText(t *testing.T) {
	want, got := ID{0: 0xab, 15: 1}, ID{}
	text, _ := want.MarshalText()
	if err := got.UnmarshalText(text); err != nil || got != want {
		t.Errorf("%s became %s, %v", text, got, err)
	}
	for _, bad := range []string{"", "ab", strings.Repeat("z", 32), strings.Repeat("a", 34)} {
		if got.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestBadMessageIsRefusedWithItsCause(t *testing.T) {
	good := Encode(sampleMessage())
	body := good[1 : len(good)-checksumBytes]
	for name, c := range map[string]struct {
		data  []byte
		cause string
	}{
		"empty":            {nil, "truncated at 0 bytes"},
		"cut short":        {good[:len(good)-1], "wrong checksum"},
		"later version":    {summed(append([]byte{Version + 1}, body...)), "format version 3"},
		"body cut short":   {sealed(body[:len(body)-1]), "unexpected EOF"},
		"trailing bytes":   {sealed(append(slices.Clone(body), 0)), "extraneous data"},
		"wrong type":       {Encode(Token{}), "cannot unmarshal array"},
		"key past the end": {Encode(Message{Keys: Keys("\x05bob")}), "runs past the end"},
		"unended length":   {Encode(Message{Keys: Keys("\x03bob\x80")}), "runs past the end"},
		"keys as an array": {sealed([]byte{0xa1, 5, 0x82, 5, 1}), "runs past the end"},
	} {
		_, err := Decode[Message](c.data)
		wantRefusal(t, name, err, c.cause)
	}
}

// damaged returns data cut at each length, and with each bit flipped.
func damaged(data []byte) (variants [][]byte) {
	for i := range data {
		variants = append(variants, data[:i])
		for bit := range 8 {
			flipped := slices.Clone(data)
			flipped[i] ^= 1 << bit
			variants = append(variants, flipped)
		}
	}
	return variants
}

func TestNoCutOrFlippedBitGoesUnnoticed(t *testing.T) {
	for _, data := range damaged(Encode(sampleMessage())) {
		_, err := Decode[Message](data)
		wantRefusal(t, "message", err, "")
	}
	for _, data := range damaged(golden(t, "snapshot")) {
		wantRefusal(t, "snapshot", snapshotError(data), "")
	}
}

func TestFieldFromALaterReleaseIsIgnored(t *testing.T) {
	m, err := Decode[Message](sealed([]byte{0xa2, 4, 9, 23, 1})) // {4: 9, 23: 1}
	if err != nil || m.Position != 9 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestLengthFieldCannotForceALargeAllocation(t *testing.T) {
	message := func(body ...byte) func() error {
		return func() error {
			_, err := Decode[Message](sealed(body))
			return err
		}
	}
	huge := sampleHeader()
	huge.Geometry.Blocks = 1 << 30 / bloom.BlockBytes
	longKey := Encode(Message{Keys: binary.AppendUvarint(nil, 1<<30)})
	for name, read := range map[string]func() error{
		"1 GiB of keys":   message(0xa1, 5, 0x5a, 0x40, 0, 0, 0),
		"100,000 probes":  message(0xa1, 6, 0x9a, 0, 1, 0x86, 0xa0),
		"a key of 1 GiB":  message(longKey[1 : len(longKey)-checksumBytes]...),
		"a 1 GiB filter":  func() error { return snapshotError(framed(Encode(huge), nil)) },
		"a 64 KiB header": func() error { return snapshotError([]byte("VCNY\xff\xff")) },
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := read()
		runtime.ReadMemStats(&after)
		wantRefusal(t, name, err, "")
		if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
			t.Errorf("%s: allocated %d bytes", name, n)
		}
	}
}
