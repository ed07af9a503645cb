package wire

import (
	"bytes"
	"errors"
	"testing"
)

// fuzzDecode checks that a body is refused, or else read as a value that
// survives another trip. Each is sealed, or the checksum would stop them all.
func fuzzDecode[T Value](f *testing.F, seed string, check func(*testing.T, T)) {
	data := golden(f, seed)
	f.Add(data[1 : len(data)-checksumBytes])
	f.Fuzz(func(t *testing.T, body []byte) {
		v, err := Decode[T](sealed(body))
		if err != nil {
			wantRefusal(t, seed, err, "")
			return
		}
		again, err := Decode[T](Encode(v))
		if err != nil || !bytes.Equal(Encode(again), Encode(v)) {
			t.Fatalf("%+v became %+v, %v", v, again, err)
		}
		if check != nil {
			check(t, v)
		}
	})
}

func FuzzMessage(f *testing.F) {
	fuzzDecode(f, "message", func(t *testing.T, m Message) {
		rest := m.Keys
		for range m.Keys.All() {
			_, rest, _ = rest.cut()
		}
		if len(rest) > 0 {
			t.Fatalf("a node would skip the keys in %q", rest)
		}
	})
}

func FuzzProbe(f *testing.F) { fuzzDecode[Probe](f, "probe", nil) }

func FuzzAnnouncement(f *testing.F) { fuzzDecode[Announcement](f, "announcement", nil) }

func FuzzSnapshot(f *testing.F) {
	header := Encode(sampleHeader())
	f.Add(header[1:len(header)-checksumBytes], make([]byte, sampleHeader().Geometry.Bytes()))
	f.Add([]byte{}, golden(f, "snapshot"))
	f.Fuzz(func(t *testing.T, header, bits []byte) {
		// Unframed too, to reach the preamble.
		if err := snapshotError(bits); err != nil && !errors.Is(err, ErrUnreadable) {
			t.Fatal(err)
		}
		data := framed(sealed(header), bits)
		_, filter, err := ReadSnapshot(bytes.NewReader(data), uint64(len(data)))
		if err != nil {
			wantRefusal(t, "snapshot", err, "")
			return
		}
		var read bytes.Buffer
		if _, err := filter.WriteTo(&read); err != nil || !bytes.Equal(read.Bytes(), bits) {
			t.Fatalf("the filter's bits changed: %v", err)
		}
		if filter.Add(1); !filter.Has(1) {
			t.Fatal("the filter forgets")
		}
	})
}
