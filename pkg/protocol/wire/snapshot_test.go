package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/vacancy/vacancy/pkg/bloom"
)

// framed lays out a snapshot from its parts, whether or not they agree.
func framed(header, bits []byte) []byte {
	return summed(slices.Concat(binary.LittleEndian.AppendUint16([]byte("VCNY"), uint16(len(header))), header, bits))
}

func snapshotError(data []byte) error {
	_, _, err := ReadSnapshot(bytes.NewReader(data), uint64(len(data)))
	return err
}

func TestSnapshotOfSeveralChunksRoundTrips(t *testing.T) {
	h := sampleHeader()
	h.Geometry.Blocks = 5000
	f := bloom.New(h.Geometry)
	for i := range uint64(20_000) {
		f.Add(bloom.Sum(binary.AppendUvarint(nil, i)))
	}
	var buf bytes.Buffer
	if err := WriteSnapshot(&buf, h, f); err != nil {
		t.Fatal(err)
	}
	gotHeader, gotFilter, err := ReadSnapshot(iotest.HalfReader(&buf), uint64(buf.Len()))
	if err != nil || !reflect.DeepEqual(gotHeader, h) || !reflect.DeepEqual(gotFilter, f) {
		t.Errorf("the snapshot changed: header %+v, %v", gotHeader, err)
	}
}

func TestBadSnapshotIsRefusedWithItsCause(t *testing.T) {
	good, header := golden(t, "snapshot"), Encode(sampleHeader())
	bits := make([]byte, sampleHeader().Geometry.Bytes())
	flipped := slices.Clone(good)
	flipped[len(good)-checksumBytes-1] ^= 1
	shaped := func(g bloom.Geometry) []byte { return framed(Encode(Header{Geometry: g}), nil) }
	for name, c := range map[string]struct {
		data  []byte
		cause string
	}{
		"empty":          {nil, "truncated"},
		"another file":   {[]byte("<!doctype html>"), "not a Vacancy snapshot"},
		"cut in header":  {good[:20], "truncated"},
		"cut in bits":    {good[:len(good)-20], "truncated or padded"},
		"padded":         {append(slices.Clone(good), 0), "truncated or padded"},
		"flipped bit":    {flipped, "wrong checksum"},
		"later version":  {framed(append([]byte{Version + 1}, header[1:]...), bits), "format version 3"},
		"no blocks":      {shaped(bloom.Geometry{Probes: 1}), "out of range"},
		"no probes":      {shaped(bloom.Geometry{Blocks: 1}), "out of range"},
		"size overflows": {shaped(bloom.Geometry{Blocks: 1 << 58, Probes: 1}), "out of range"},
	} {
		wantRefusal(t, name, snapshotError(c.data), c.cause)
	}
	_, _, err := ReadSnapshot(bytes.NewReader(good[:len(good)-20]), uint64(len(good)))
	wantRefusal(t, "shorter than its stated size", err, "truncated")
}

// Unreadable costs the fleet a scan, so a passing fault must not look like it.
func TestFailedTransferIsNotUnreadable(t *testing.T) {
	good, lost := golden(t, "snapshot"), errors.New("connection lost")
	for n := range good {
		_, _, err := ReadSnapshot(io.MultiReader(bytes.NewReader(good[:n]), iotest.ErrReader(lost)), uint64(len(good)))
		if !errors.Is(err, lost) || errors.Is(err, ErrUnreadable) {
			t.Fatalf("after %d bytes: %v", n, err)
		}
	}
}

func TestOversizedHeaderIsNotWritten(t *testing.T) {
	h := sampleHeader()
	h.Subject = strings.Repeat("x", maxHeaderBytes)
	var buf bytes.Buffer
	if err := WriteSnapshot(&buf, h, bloom.New(h.Geometry)); err == nil || buf.Len() > 0 {
		t.Errorf("wrote %d bytes, %v", buf.Len(), err)
	}
}
