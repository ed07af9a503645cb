package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/vacancy/vacancy/pkg/bloom"
)

const (
	snapshotMagic  = "VCNY"
	preambleBytes  = len(snapshotMagic) + 2
	maxHeaderBytes = 1<<16 - 1
)

// Header describes a filter. A checkpoint repeats the header of the scan it
// grew from, but for After, Names, Deleted and Coverage.
type Header struct {
	Scan       ID     `cbor:"1,keyasint" json:"scan"`
	Generation uint64 `cbor:"2,keyasint" json:"generation"`
	// Server and Subject are the ID and Subject of the server that the filter is of.
	Server  ID     `cbor:"3,keyasint" json:"source"`
	Subject string `cbor:"4,keyasint" json:"subject"`
	// After is the message that the filter is complete up to.
	After    Link           `cbor:"5,keyasint" json:"after"`
	Geometry bloom.Geometry `cbor:"6,keyasint" json:"-"`
	Capacity uint64         `cbor:"7,keyasint" json:"capacity"`
	Rate     float64        `cbor:"8,keyasint" json:"false_positive_rate"`
	Names    uint64         `cbor:"9,keyasint" json:"names"`
	Deleted  uint64         `cbor:"10,keyasint" json:"deleted"`
	Coverage *Coverage      `cbor:"11,keyasint" json:"coverage,omitempty"`
	// Position is the LSN of the scan's snapshot.
	Position uint64 `cbor:"12,keyasint" json:"-"`
	// SpelledBytes is the size of the directory that the scan made.
	SpelledBytes uint64 `cbor:"13,keyasint,omitempty" json:"-"`
}

// Announcement names the snapshot that nodes should load.
type Announcement struct {
	Object string `cbor:"1,keyasint" json:"object"`
	Header Header `cbor:"2,keyasint" json:"header"`
	Choice
	// Directory is zero if no spellings are stored with the snapshot.
	Directory StoredDirectory `cbor:"5,keyasint,omitzero" json:"directory,omitzero"`
}

// StoredDirectory names an object that has the spellings of a snapshot's Spelled columns, up to the same message.
type StoredDirectory struct {
	Object string `cbor:"1,keyasint" json:"object"`
	Bytes  uint64 `cbor:"2,keyasint" json:"bytes"`
	// Form says how its outlines were made.
	Form string `cbor:"3,keyasint" json:"form"`
}

// Objects lists those that a is stored in.
func (a Announcement) Objects() []string {
	if a.Directory.Object == "" {
		return []string{a.Object}
	}
	return []string{a.Object, a.Directory.Object}
}

// Choice is what an operator has asked of a rebuild. Later rebuilds keep to its capacity, and to
// its rate for as long as the worker's own setting is still ConfiguredRate.
type Choice struct {
	Chosen         RebuildRequest `cbor:"3,keyasint" json:"-"`
	ConfiguredRate float64        `cbor:"4,keyasint" json:"-"`
}

// DecodeFirstChoice reads the Choice in an announcement of format 1. All else in that format is
// derived from the tables, and so is rebuilt instead.
func DecodeFirstChoice(announcement []byte) (Choice, error) { return decode[Choice](announcement, 1) }

// WriteSnapshot writes a filter with its header and a checksum.
func WriteSnapshot(w io.Writer, h Header, f *bloom.Filter) error {
	header := Encode(h)
	if len(header) > maxHeaderBytes {
		return fmt.Errorf("snapshot header of %d bytes is over the limit of %d", len(header), maxHeaderBytes)
	}
	sum := crc32.NewIEEE()
	summed := io.MultiWriter(w, sum)
	preamble := binary.LittleEndian.AppendUint16([]byte(snapshotMagic), uint16(len(header)))
	if _, err := summed.Write(append(preamble, header...)); err != nil {
		return err
	}
	if _, err := f.WriteTo(summed); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

// ReadSnapshot reads a snapshot of size bytes. It allocates no more than that,
// whatever the header claims.
func ReadSnapshot(r io.Reader, size uint64) (Header, *bloom.Filter, error) {
	h, f, err := readSnapshot(r, size)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = unreadable("truncated")
	}
	return h, f, err
}

func readSnapshot(r io.Reader, size uint64) (Header, *bloom.Filter, error) {
	sum := crc32.NewIEEE()
	summed := io.TeeReader(r, sum)
	preamble := make([]byte, preambleBytes)
	if _, err := io.ReadFull(summed, preamble); err != nil {
		return Header{}, nil, err
	}
	if string(preamble[:len(snapshotMagic)]) != snapshotMagic {
		return Header{}, nil, unreadable("not a Vacancy snapshot")
	}
	header := make([]byte, binary.LittleEndian.Uint16(preamble[len(snapshotMagic):]))
	if _, err := io.ReadFull(summed, header); err != nil {
		return Header{}, nil, err
	}
	h, err := Decode[Header](header)
	if err != nil {
		return Header{}, nil, err
	}
	if err := h.Geometry.Validate(); err != nil {
		return Header{}, nil, unreadable("%v", err)
	}
	if want := uint64(preambleBytes+len(header)+checksumBytes) + h.Geometry.Bytes(); want != size {
		return Header{}, nil, unreadable("truncated or padded: %d bytes, but its header needs %d", size, want)
	}
	f, err := bloom.Read(summed, h.Geometry)
	if err != nil {
		return Header{}, nil, err
	}
	var stored uint32
	if err := binary.Read(r, binary.LittleEndian, &stored); err != nil {
		return Header{}, nil, err
	}
	if stored != sum.Sum32() {
		return Header{}, nil, unreadable("wrong checksum")
	}
	return h, f, nil
}
