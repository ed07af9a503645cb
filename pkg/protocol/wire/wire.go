// Package wire defines the bytes that Vacancy's processes exchange and store.
// Every value opens with a format version, and a reader refuses what it cannot
// understand whole. docs/formats.md describes the layouts.
package wire

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
)

// Version is the format that this release writes. Adding an optional field
// does not change it.
const Version = 2

const checksumBytes = 4

// ErrUnreadable marks data that is damaged or of an unknown version. Reading
// the same bytes again will not help.
var ErrUnreadable = errors.New("unreadable")

func unreadable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnreadable, fmt.Sprintf(format, args...))
}

// ID is 128 bits that are never repeated, or a digest of that size. The zero
// ID means none.
type ID [16]byte

// String returns the id in hexadecimal.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText lets an id appear in JSON.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reverses MarshalText.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != 2*len(id) {
		return fmt.Errorf("id %q is not %d hexadecimal digits", text, 2*len(id))
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Value lists what Encode and Decode carry.
type Value interface {
	Message | Probe | Token | Header | Announcement | NodeReport | WorkerReport |
		RebuildRequest | RebuildTicket | VerifyRequest | VerifyReply
}

// Encode returns the version byte, v as CBOR, and a CRC-32 of both.
func Encode[T Value](v T) []byte {
	body, err := cbor.Marshal(v)
	if err != nil {
		panic(err) // no Value holds anything that CBOR cannot
	}
	data := make([]byte, 0, 1+len(body)+checksumBytes)
	data = append(append(data, Version), body...)
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// Decode reverses Encode. The result shares no memory with data.
func Decode[T Value](data []byte) (T, error) { return decode[T](data, Version) }

func decode[T any](data []byte, version byte) (T, error) {
	var v T
	end := len(data) - checksumBytes
	switch {
	case end < 1:
		return v, unreadable("truncated at %d bytes", len(data))
	case data[0] != version:
		return v, unreadable("format version %d, but this release reads version %d", data[0], version)
	case crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]):
		return v, unreadable("wrong checksum")
	}
	if err := cbor.Unmarshal(data[1:end], &v); err != nil {
		return v, unreadable("%v", err)
	}
	return v, nil
}
