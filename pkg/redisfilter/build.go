package redisfilter

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// columns returns a digest of the columns of a filter, which tells a reader whether the
// header that it has is current. A count would not do: Redis may lose one drop, and then be given another.
func columns(b sharedfilter.Build) string {
	digest := sha256.New()
	for _, id := range b.Header.Coverage.Sources() {
		digest.Write(id[:])
	}
	return wire.ID(digest.Sum(nil)).String()
}

func revision(b sharedfilter.Build) string { return b.ID.String() + columns(b) }

func parseBuild(id, header string) (b sharedfilter.Build, err error) {
	if err = b.ID.UnmarshalText([]byte(id)); err == nil {
		b.Header, err = wire.Decode[wire.Header]([]byte(header))
	}
	if err == nil {
		err = b.Header.Geometry.Validate()
	}
	if err != nil {
		return sharedfilter.Build{}, fmt.Errorf("the shared filter's header: %w", err)
	}
	return b, nil
}

func item(h bloom.Hash) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(h)) }

// appendPuts appends what the scripts need to put hashes in b.
func (s *Store) appendPuts(args []any, b sharedfilter.Build, hashes []bloom.Hash) []any {
	g := b.Header.Geometry
	for _, h := range hashes {
		if s.bloom {
			args = append(args, item(h))
			continue
		}
		for bit := range g.Bits(h) {
			// Redis counts a byte's bits from the top.
			args = append(args, g.Block(h)*bloom.BlockBytes*8+(bit^7))
		}
	}
	return args
}

// appendGets appends what the scripts need to look hashes up in b.
func (s *Store) appendGets(args []any, b sharedfilter.Build, hashes []bloom.Hash) []any {
	for _, h := range hashes {
		if s.bloom {
			args = append(args, item(h))
			continue
		}
		start := b.Header.Geometry.Block(h) * bloom.BlockBytes
		args = append(args, start, start+bloom.BlockBytes-1)
	}
	return args
}

// readGets sets maybe from what the scripts got for hashes.
func (s *Store) readGets(got string, b sharedfilter.Build, hashes []bloom.Hash, maybe []bool) error {
	width := bloom.BlockBytes
	if s.bloom {
		width = 1
	}
	if len(got) != width*len(hashes) {
		return fmt.Errorf("got %d bytes for %d names", len(got), len(hashes))
	}
	for i, h := range hashes {
		answer := got[i*width:]
		if s.bloom {
			maybe[i] = answer[0] != '0'
			continue
		}
		maybe[i] = true
		for bit := range b.Header.Geometry.Bits(h) {
			maybe[i] = maybe[i] && answer[bit/8]>>(bit%8)&1 == 1
		}
	}
	return nil
}
