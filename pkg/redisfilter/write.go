package redisfilter

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// MaxBytes is the largest string that Redis holds.
	MaxBytes = 512 << 20
	// putNames is the most in one script, which blocks Redis while it runs.
	putNames      = 500
	sourceChanged = "changed"
)

// ErrOvertaken means that Redis is not as a write expected: it has lost keys or
// writes, or another writer has been at work. Nothing was written.
var ErrOvertaken = errors.New("the shared filter is not as this writer left it")

func (s *Store) write(ctx context.Context, action, function string, args ...any) (int, error) {
	outcome, err := s.run(ctx, function, args...).Int()
	if err == nil && outcome == 0 {
		err = ErrOvertaken
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", action, err)
	}
	return outcome, nil
}

// Lease is one process's claim to be the writer. It only saves work: two
// writers at once can do no harm.
type Lease struct {
	*Store
	holder string
}

// Lease returns a claim that has yet to be made.
func (s *Store) Lease(id string) Lease { return Lease{s, id + "\n" + rand.Text()} }

// Hold takes or extends the lease, and reports whether this process has it.
func (l Lease) Hold(ctx context.Context, term time.Duration) (bool, error) {
	held, err := l.run(ctx, "lease", l.holder, term.Milliseconds()).Bool()
	if err != nil {
		return false, fmt.Errorf("take the writer's lease: %w", err)
	}
	return held, nil
}

// Release lets another writer begin at once.
func (l Lease) Release(ctx context.Context) {
	_ = l.run(ctx, "release", l.holder) // otherwise the lease runs out
}

// Upload is a filter on its way into Redis, under a temporary key. Each part is
// written only if the one before is there.
type Upload struct {
	sharedfilter.Build
	store *Store
	step  uint64 // bytes or names so far
}

// Fits refuses a filter that this kind of store cannot hold.
func (s *Store) Fits(h wire.Header) error {
	if bytes := h.Geometry.Bytes(); !s.bloom && bytes > MaxBytes {
		return cure.With(fmt.Errorf("the filter takes %d MiB, and a Redis string ends at %d MiB", bytes>>20, MaxBytes>>20),
			"rebuild with a lower --capacity or a higher --false-positive-rate, or use --checker memory")
	}
	return nil
}

// Begin starts an empty filter, in place of any earlier upload.
func (l Lease) Begin(ctx context.Context, h wire.Header) (*Upload, error) {
	u := &Upload{Build: sharedfilter.Build{Header: h}, store: l.Store}
	rand.Read(u.ID[:])
	_, err := l.write(ctx, "begin an upload", "begin", l.holder, u.ID.String(), wire.Encode(h), h.Geometry.Bytes(), h.Rate, h.Capacity)
	return u, err
}

// Bytes adds the next bytes of a plain filter.
func (u *Upload) Bytes(ctx context.Context, data []byte) error {
	from := u.step
	u.step += uint64(len(data))
	_, err := u.store.write(ctx, "upload the filter", "upload", u.ID.String(), from, u.step, from, data)
	return err
}

// Names adds names to a RedisBloom filter.
func (u *Upload) Names(ctx context.Context, hashes []bloom.Hash) error {
	for part := range slices.Chunk(hashes, 4*putNames) {
		from := u.step
		u.step += uint64(len(part))
		if err := u.store.apply(ctx, u.Build, "step", strconv.FormatUint(from, 10), part, "step", u.step); err != nil {
			return err
		}
	}
	return nil
}

// Finish joins the whole upload to the chain, at its header's message.
func (u *Upload) Finish(ctx context.Context) error {
	names, after := u.Header.Names, u.Header.After
	if u.store.bloom {
		names = u.step
	}
	set := []any{"step", "", "last", after.ID.String(), "seq", after.Seq, "names", names, "columns", columns(u.Build)}
	return u.store.apply(ctx, u.Build, "step", strconv.FormatUint(u.step, 10), nil, set...)
}

// apply puts hashes in b and then sets fields, provided that one has a value.
func (s *Store) apply(ctx context.Context, b sharedfilter.Build, field, value string, hashes []bloom.Hash, set ...any) error {
	args := append([]any{b.ID.String(), field, value, b.Header.Geometry.Probes, len(set)}, set...)
	_, err := s.write(ctx, "write to the shared filter", "apply", s.appendPuts(args, b, hashes)...)
	return err
}

// Apply gives b the message at seq, if b's last message is its predecessor. A
// long one goes in parts, each tied to the one before, with its drops and tokens last.
// The coverage in b's header must be as of that predecessor.
func (s *Store) Apply(ctx context.Context, b sharedfilter.Build, seq uint64, m wire.Message) error {
	var hashes []bloom.Hash
	for key := range m.Keys.All() {
		hashes = append(hashes, bloom.Sum(key))
	}
	field, value := "last", m.Prev.String()
	for len(hashes) > putNames {
		step := fmt.Sprintf("%s/%d", m.ID, len(hashes))
		if err := s.apply(ctx, b, field, value, hashes[:putNames], "step", step); err != nil {
			return err
		}
		field, value, hashes = "step", step, hashes[putNames:]
	}
	set := []any{"step", "", "last", m.ID.String(), "seq", seq}
	if left := b.Header.Coverage.After(m); left != b.Header.Coverage {
		b.Header.Coverage = left
		set = append(set, "header", wire.Encode(b.Header), "columns", columns(b))
	}
	nonces, vouched := sharedfilter.Proofs(m, b.Header)
	if vouched {
		set = append(set, "source", "same")
	} else if len(m.Probes) > 0 {
		set = append(set, "source", sourceChanged)
	}
	for sender, nonce := range nonces {
		set = append(set, tokenField(sender), nonce)
	}
	return s.apply(ctx, b, field, value, hashes, set...)
}

// Swap puts a finished upload in the live filter's place, with the latest
// signups. Unless it is to insist, it declines while that would cost some server
// its proof, or a signup has come between.
func (s *Store) Swap(ctx context.Context, b sharedfilter.Build, insist bool) (swapped bool, err error) {
	keys := s.keys()
	listCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	signups, err := s.client.LRange(listCtx, keys[len(keys)-1], 0, putNames-1).Result()
	if err != nil {
		return false, fmt.Errorf("read recent signups: %w", err)
	}
	var newest string
	var hashes []bloom.Hash
	for _, entry := range slices.Backward(signups) {
		newest = entry
		if len(entry) >= 8 {
			hashes = append(hashes, bloom.Hash(binary.LittleEndian.Uint64([]byte(entry))))
		}
	}
	args := s.appendPuts([]any{b.ID.String(), insist, newest, b.Header.Geometry.Probes}, b, hashes)
	outcome, err := s.write(ctx, "swap the shared filter", "swap", args...)
	return outcome == 1, err
}
