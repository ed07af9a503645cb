package bus

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	announcementKey, firstAnnouncementKey = "snapshot-2", "snapshot" // by format
	// A transfer may take callTimeout, and as long as this speed needs.
	slowestBytesPerSecond = 4 << 20
	chunkBytes            = 128 << 10
)

func transferTime(size uint64) time.Duration {
	return callTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second
}

func (b *Bus) objects(ctx context.Context) (jetstream.ObjectStore, error) {
	store, err := b.js().ObjectStore(ctx, b.name)
	return store, b.failed(err, "open object store %s", b.name)
}

// Store writes a snapshot. object must be a new name: overwriting an object
// purges it under its readers.
func (b *Bus) Store(ctx context.Context, object string, h wire.Header, f *bloom.Filter) error {
	return b.store(ctx, object, h.Geometry.Bytes(), func(w io.Writer) error { return wire.WriteSnapshot(w, h, f) })
}

// StoreDirectory is Store, for a snapshot's spellings.
func (b *Bus) StoreDirectory(ctx context.Context, object string, d *directory.Directory) error {
	return b.store(ctx, object, d.Bytes(), d.Write)
}

func (b *Bus) store(ctx context.Context, object string, size uint64, write func(io.Writer) error) error {
	store, err := b.objects(ctx)
	if err != nil {
		return err
	}
	transfer, cancel := context.WithTimeout(ctx, transferTime(size))
	defer cancel()
	r, w := io.Pipe()
	var writer sync.WaitGroup
	writer.Go(func() { w.CloseWithError(write(w)) })
	chunks := &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(chunkBytes, b.MaxMessageBytes()))}
	_, err = store.Put(transfer, jetstream.ObjectMeta{Name: object, Opts: chunks}, r)
	r.CloseWithError(err)
	writer.Wait()
	if err := b.wrote(ctx, b.objectStream(), err); err != nil {
		return fmt.Errorf("store snapshot %s: %w", object, err)
	}
	return nil
}

// Load reads a snapshot.
func (b *Bus) Load(ctx context.Context, object string) (h wire.Header, f *bloom.Filter, err error) {
	err = b.load(ctx, object, func(r io.Reader, size uint64) error {
		h, f, err = wire.ReadSnapshot(r, size)
		return err
	})
	return h, f, b.failed(err, "load snapshot %s", object)
}

// LoadDirectory reads a snapshot's spellings.
func (b *Bus) LoadDirectory(ctx context.Context, object string) (d *directory.Directory, err error) {
	err = b.load(ctx, object, func(r io.Reader, size uint64) error {
		d, err = directory.Read(r, size)
		return err
	})
	return d, b.failed(err, "load directory %s", object)
}

func (b *Bus) load(ctx context.Context, object string, read func(r io.Reader, size uint64) error) error {
	store, err := b.js().ObjectStore(ctx, b.name)
	if err != nil {
		return err
	}
	info, err := store.GetInfo(ctx, object)
	if err != nil {
		return err
	}
	stream, err := b.js().Stream(ctx, b.objectStream())
	if err != nil {
		return err
	}
	// The size is only another length field, and decides what is allocated.
	if held := stream.CachedInfo().State.Bytes; info.Size > held {
		return fmt.Errorf("%w: truncated: it claims %d bytes, but the store holds %d",
			wire.ErrUnreadable, info.Size, held)
	}
	ctx, cancel := context.WithTimeout(ctx, transferTime(info.Size))
	defer cancel()
	result, err := store.Get(ctx, object)
	if err != nil {
		return err
	}
	defer result.Close()
	return read(bufio.NewReader(result), info.Size)
}

// Stored reports whether a snapshot exists.
func (b *Bus) Stored(ctx context.Context, object string) (bool, error) {
	store, err := b.objects(ctx)
	if err != nil {
		return false, err
	}
	_, err = store.GetInfo(ctx, object)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return false, nil
	}
	return err == nil, b.failed(err, "look up snapshot %s", object)
}

// Sweep removes from the object store all but the named snapshots. The store's
// own Delete would leave a marker for each, and the chunks of an upload that was
// cut short, for ever. No upload may be under way.
func (b *Bus) Sweep(ctx context.Context, keep []string) error {
	store, err := b.objects(ctx)
	if err != nil {
		return err
	}
	// These subjects are the object store's documented layout.
	prefix := "$O." + b.name + "."
	kept := map[string]bool{}
	for _, object := range keep {
		info, err := store.GetInfo(ctx, object)
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			continue
		}
		if err != nil {
			return b.failed(err, "look up snapshot %s", object)
		}
		kept[prefix+"C."+info.NUID] = true
		kept[prefix+"M."+base64.URLEncoding.EncodeToString([]byte(object))] = true
	}
	stream, err := b.js().Stream(ctx, b.objectStream())
	if err != nil {
		return b.failed(err, "list snapshots")
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return b.failed(err, "list snapshots")
	}
	for subject := range info.State.Subjects {
		if kept[subject] {
			continue
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
			return b.failed(err, "remove an old snapshot")
		}
	}
	return nil
}

// Announce records which snapshot is current, for the workers that follow.
func (b *Bus) Announce(ctx context.Context, a wire.Announcement) error {
	bucket, err := b.js().KeyValue(ctx, b.name)
	if err == nil {
		_, err = bucket.Put(ctx, announcementKey, wire.Encode(a))
	}
	if err := b.wrote(ctx, b.keyStream(), err); err != nil {
		return fmt.Errorf("announce snapshot %s: %w", a.Object, err)
	}
	return nil
}

// Announced returns the last announcement, or nil if there is no readable one.
func (b *Bus) Announced(ctx context.Context) (*wire.Announcement, error) {
	stored, err := b.readKey(ctx, announcementKey)
	if a, unreadable := wire.Decode[wire.Announcement](stored); unreadable == nil {
		return &a, nil
	}
	return nil, err
}

// Inherited returns the choice in an announcement of format 1, or the zero Choice if there is no readable one.
func (b *Bus) Inherited(ctx context.Context) (wire.Choice, error) {
	stored, err := b.readKey(ctx, firstAnnouncementKey)
	if choice, unreadable := wire.DecodeFirstChoice(stored); unreadable == nil {
		return choice, nil
	}
	return wire.Choice{}, err
}

// readKey returns nil for a key that is not there.
func (b *Bus) readKey(ctx context.Context, key string) ([]byte, error) {
	var entry jetstream.KeyValueEntry
	bucket, err := b.js().KeyValue(ctx, b.name)
	if err == nil {
		entry, err = bucket.Get(ctx, key)
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, b.failed(err, "read the announcement")
	}
	return entry.Value(), nil
}
