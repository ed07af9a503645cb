package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/fxamacker/cbor/v2"
)

// Message is one link of the chain that the worker publishes.
type Message struct {
	ID   ID `cbor:"1,keyasint"`
	Prev ID `cbor:"2,keyasint"` // zero in the first message of a chain
	// Server is the ID of the server whose slot was read. A chain never spans two.
	Server ID `cbor:"3,keyasint"`
	// Position is an LSN. Every commit up to it is in this message or before it.
	Position uint64  `cbor:"4,keyasint"`
	Keys     Keys    `cbor:"5,keyasint,omitempty"`
	Probes   []Probe `cbor:"6,keyasint,omitempty"`
	// Deleted counts rows whose names stay in the filter until a rebuild.
	Deleted uint64 `cbor:"7,keyasint,omitempty"`
	// Chain is the id of the chain's first message.
	Chain ID `cbor:"8,keyasint"`
	// Tracked says that Changes holds every update and delete since the message before.
	Tracked bool     `cbor:"9,keyasint,omitempty"`
	Changes []Change `cbor:"10,keyasint,omitempty"`
	// Opens marks the first message of a session. Forwards then holds
	// the source id of each column whose values that session publishes.
	Opens    bool `cbor:"11,keyasint,omitempty"`
	Forwards []ID `cbor:"12,keyasint,omitempty"`
	// Spells has those of Forwards whose spellings it publishes too, and Spellings has them, as entries of package directory.
	Spells    []ID `cbor:"13,keyasint,omitempty"`
	Spellings Keys `cbor:"14,keyasint,omitempty"`
}

// Change tells that some row was updated or deleted.
type Change struct {
	_      struct{} `cbor:",toarray"`
	Bucket uint32   // a hash of the row's identity
	XID    uint64   // of the transaction, or of its top level
}

// Follows fails unless m, found at seq, comes straight after last in its chain.
func (m Message) Follows(last Link, seq uint64) error {
	if m.Prev != last.ID {
		return fmt.Errorf("message %d does not follow message %d", seq, last.Seq)
	}
	return nil
}

// Link names a message by its place in the stream and, since JetStream can
// reuse a place, by its id.
type Link struct {
	Seq uint64 `cbor:"1,keyasint" json:"seq"`
	ID  ID     `cbor:"2,keyasint" json:"id"`
}

// Token is a node's request for a proof of freshness.
type Token struct {
	_      struct{} `cbor:",toarray"`
	Sender uint64   // random for each process
	Nonce  uint64   // random for each token
}

// Probe is what the worker writes into the WAL.
type Probe struct {
	// Sources has the source id of each column that the session forwards, read after the tokens arrived.
	Sources []ID    `cbor:"1,keyasint"`
	Tokens  []Token `cbor:"2,keyasint"`
	// Caches has the cache id of each namespace, read with Sources, if the worker tracks changes.
	Caches []ID `cbor:"3,keyasint,omitempty"`
	// The worker adds the last two as it reads the WAL. XID is the probe's own transaction,
	// if the worker tracks changes, and LSN is where its commit record begins.
	XID uint64 `cbor:"4,keyasint,omitempty"`
	LSN uint64 `cbor:"5,keyasint,omitempty"`
}

// Mark digests p's content and its place in the WAL. Tokens are random, so two servers that
// hold a probe with the same mark have the same history up to it.
func (p Probe) Mark() ID {
	p.XID = 0 // only some workers add it
	sum := sha256.Sum256(Encode(p))
	return ID(sum[:])
}

// Vouches reports whether p's tokens prove anything of the filter that h describes.
//
// One probe renews the proof of every column that the filter still covers,
// or of none. That costs no column anything: a session ends as soon as one of its ids changes,
// and the next one's first message has the filter drop that column.
func (p Probe) Vouches(h Header) bool {
	return !h.Coverage.Empty() && h.Coverage.within(p.Sources)
}

// Keys is a run of filter keys, each after its length as a varint.
type Keys []byte

// Append adds a key.
func (k Keys) Append(key []byte) Keys {
	return append(binary.AppendUvarint(k, uint64(len(key))), key...)
}

// All yields the keys, which point into k.
func (k Keys) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for key, rest, ok := k.cut(); ok && yield(key); {
			key, rest, ok = rest.cut()
		}
	}
}

func (k Keys) cut() (key []byte, rest Keys, ok bool) {
	length, n := binary.Uvarint(k)
	if n <= 0 || length > uint64(len(k)-n) {
		return nil, nil, false
	}
	return k[n : n+int(length)], k[n+int(length):], true
}

// UnmarshalCBOR refuses a run that All would end early.
func (k *Keys) UnmarshalCBOR(item []byte) error {
	var data []byte
	if err := cbor.Unmarshal(item, &data); err != nil {
		return err
	}
	for rest := Keys(data); len(rest) > 0; {
		var ok bool
		_, rest, ok = rest.cut()
		if !ok {
			return unreadable("a key runs past the end of its message")
		}
	}
	*k = data
	return nil
}
