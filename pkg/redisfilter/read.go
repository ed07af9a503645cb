package redisfilter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// swapTries is ample: each further try means that another swap came between.
	swapTries    = 3
	sampleBlocks = 512
)

// ErrMissing means that Redis holds no filter, or only part of one.
var ErrMissing = errors.New("there is no filter in Redis")

var errSwapping = errors.New("the shared filter keeps changing")

// Reader is one API server's access to the live filter. It is safe for
// concurrent use.
type Reader struct {
	*Store
	sender uint64
	field  string
	known  atomic.Pointer[knownBuild]
}

// knownBuild is the last build that a reader saw, whose geometry gives offsets.
type knownBuild struct {
	build    sharedfilter.Build
	revision string
}

// Reader returns the reader for the process whose tokens bear sender.
func (s *Store) Reader(sender uint64) *Reader {
	r := &Reader{Store: s, sender: sender, field: tokenField(sender)}
	r.known.Store(&knownBuild{})
	return r
}

func tokenField(sender uint64) string { return "t:" + strconv.FormatUint(sender, 16) }

// Answer says which filter answered a look-up, and with what proof.
type Answer struct {
	*sharedfilter.Build
	Token wire.Token // the zero Token if there is none, or the filter is condemned
}

// Lookup sets maybe[i] for each hash that the filter may hold. It takes one atomic
// round trip, unless the filter has just been swapped. That blocks Redis while it
// runs, so callers keep to a batch's worth of hashes.
func (r *Reader) Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) (Answer, error) {
	for range swapTries {
		known := r.known.Load()
		build := &known.build
		args := append(make([]any, 0, 2+2*len(hashes)), known.revision, r.field)
		reply, err := r.run(ctx, "check", r.appendGets(args, *build, hashes)...).StringSlice()
		switch {
		case err != nil:
			return Answer{}, fmt.Errorf("read the shared filter: %w", err)
		case len(reply) == 0:
			return Answer{}, ErrMissing
		case len(reply) == 2:
			if err := r.learn(reply); err != nil {
				return Answer{}, err
			}
			continue
		}
		answer := Answer{Build: build}
		if nonce, err := strconv.ParseUint(reply[1], 10, 64); err == nil {
			answer.Token = wire.Token{Sender: r.sender, Nonce: nonce}
		}
		return answer, r.readGets(reply[2], *build, hashes, maybe)
	}
	return Answer{}, errSwapping
}

func (r *Reader) learn(reply []string) error {
	build, err := parseBuild(reply[0], reply[1])
	if err == nil {
		r.known.Store(&knownBuild{build, revision(build)})
	}
	return err
}

// Signup puts h in the live filter, and in any that replaces it within keep. If
// there is none, every server is asking Postgres, and that is no failure.
func (r *Reader) Signup(ctx context.Context, h bloom.Hash, keep time.Duration) error {
	// The random half makes each entry distinct, so that a swap can tell a new one.
	entry := binary.LittleEndian.AppendUint64(item(h), rand.Uint64())
	for range swapTries {
		build := r.known.Load().build
		args := []any{build.ID.String(), entry, keep.Milliseconds(), build.Header.Geometry.Probes}
		reply, err := r.run(ctx, "signup", r.appendPuts(args, build, []bloom.Hash{h})...).StringSlice()
		if err != nil {
			return fmt.Errorf("add a name to the shared filter: %w", err)
		}
		if len(reply) == 0 {
			return nil
		}
		if err := r.learn(reply); err != nil {
			return err
		}
	}
	return errSwapping
}

// Measure returns a plain filter's density, from a sample of its blocks.
// RedisBloom does not show its bits, and holds to the rate that it was given.
func (r *Reader) Measure(ctx context.Context, b sharedfilter.Build) (bloom.Density, error) {
	if r.bloom {
		return bloom.Density{FalsePositiveRate: b.Header.Rate}, nil
	}
	hashes := make([]bloom.Hash, sampleBlocks)
	for i := range hashes {
		hashes[i] = bloom.Hash(i) * (math.MaxUint64 / sampleBlocks)
	}
	reply, err := r.run(ctx, "check", r.appendGets([]any{revision(b), r.field}, b, hashes)...).StringSlice()
	if err != nil || len(reply) != 3 {
		return bloom.Density{}, err
	}
	sample, err := bloom.Read(strings.NewReader(reply[2]), bloom.Geometry{Blocks: sampleBlocks, Probes: b.Header.Geometry.Probes})
	if err != nil {
		return bloom.Density{}, err
	}
	return sample.Measure(), nil
}

// State is the live filter, as Redis has it.
type State struct {
	Writer string // who holds the lease, or ""
	sharedfilter.Stored
	Last  wire.Link
	Names uint64
	Bytes uint64
}

// State reads the live filter's state. One that cannot be understood counts as
// missing, so that the writer replaces it.
func (s *Store) State(ctx context.Context) (State, error) {
	reply, err := s.run(ctx, "state").StringSlice()
	if err != nil {
		return State{}, fmt.Errorf("read the shared filter: %w", err)
	}
	writer, _, _ := strings.Cut(reply[0], "\n")
	if len(reply) == 1 {
		return State{Writer: writer}, nil
	}
	state := State{Writer: writer}
	state.SourceChanged, state.Broken, state.Damaged = reply[6] == sourceChanged, reply[7], reply[8] != ""
	errs := make([]error, 5)
	state.Build, errs[0] = parseBuild(reply[1], reply[2])
	errs[1] = state.Last.ID.UnmarshalText([]byte(reply[3]))
	state.Last.Seq, errs[2] = strconv.ParseUint(reply[4], 10, 64)
	state.Names, errs[3] = strconv.ParseUint(reply[5], 10, 64)
	state.Bytes, errs[4] = strconv.ParseUint(reply[9], 10, 64)
	if slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
		return State{Writer: writer}, nil
	}
	return state, nil
}

// Condemn takes a build out of service for every server.
func (s *Store) Condemn(ctx context.Context, build wire.ID) error {
	return s.mark(ctx, build, "damaged", "1")
}

// Break records why a build can take no further message.
func (s *Store) Break(ctx context.Context, build wire.ID, cause error) error {
	return s.mark(ctx, build, "broken", cause.Error())
}

func (s *Store) mark(ctx context.Context, build wire.ID, field, value string) error {
	if err := s.run(ctx, "mark", build.String(), field, value).Err(); err != nil {
		return fmt.Errorf("mark the shared filter as %s: %w", field, err)
	}
	return nil
}
