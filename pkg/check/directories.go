package check

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	reviewEvery = 250 * time.Millisecond
	// chainPatience is how long a node in memory waits for the chain to bring a directory, before it reads its own.
	chainPatience = 10 * time.Second
	// A node's own directory is read again after rescanAfter, or rescanFactor times as long as the scan took.
	rescanAfter, rescanFactor = 10 * time.Minute, 1000
	// firstPatience is how long after its start a process holds checks back, so that none misses an established name.
	firstPatience = time.Second
)

// scanned is the directory that a node has read for one namespace, because the chain brings it none.
type scanned struct {
	directory atomic.Pointer[directory.Directory]
	problem   atomic.Pointer[cure.Fault]
}

// chained returns the reading of a filter in memory, whatever its proof.
func (c *Checker) chained(ctx context.Context) proof.Reading {
	if c.Filter == nil || !c.InMemory {
		return proof.Reading{}
	}
	return c.Filter.Lookup(ctx, nil, nil)
}

// ownDirectory returns nil if the node has read none for a namespace. With patient, it may wait a moment for a first one of either kind.
func (c *Checker) ownDirectory(ctx context.Context, namespace int, patient bool) *directory.Directory {
	for {
		d := c.scanned[namespace].directory.Load()
		if d != nil || !patient || time.Since(c.started) > firstPatience || c.chained(ctx).Directory != nil || !wait.Sleep(ctx, 5*time.Millisecond) {
			return d
		}
	}
}

// KeepDirectories reads the spellings of each namespace that has look-alikes, for as long as the chain does not bring them.
func (c *Checker) KeepDirectories(ctx context.Context) error {
	var readers sync.WaitGroup
	for _, n := range c.Namespaces.All {
		if len(n.Lookalikes) > 0 {
			readers.Go(func() { c.keepDirectory(ctx, n.Name, &c.scanned[n.Index]) })
		}
	}
	readers.Wait()
	return nil
}

func (c *Checker) keepDirectory(ctx context.Context, namespace string, own *scanned) {
	inMemory := c.Filter != nil && c.InMemory
	retry := wait.Backoff{First: time.Second, Most: rescanAfter}
	var due time.Time
	var read string // the columns that were last read
	if inMemory {
		due = time.Now().Add(chainPatience)
	}
	for ok := true; ok; ok = wait.Sleep(ctx, reviewEvery) {
		tables, reading := c.Watch.Deployment().Namespace(namespace), c.chained(ctx)
		if reading.Directory != nil && !c.Watch.Plan(tables, reading.Coverage).Unspelled {
			own.directory.Store(nil)
			own.problem.Store(nil)
			due, read = time.Now().Add(chainPatience), ""
			continue
		}
		if inMemory && reading.State == proof.Proven && own.problem.Load() == nil {
			own.problem.Store(new(cure.FaultOf(table.InNamespace(namespace, errUnchained))))
		}
		if tables.Unusable() != nil || time.Now().Before(due) && (read == "" || read == tables.Columns()) {
			continue
		}
		began := time.Now()
		d, err := scan.Spellings(ctx, c.DB, tables, func(bytes uint64) error { return memlimit.CheckDirectory(2*bytes, 0) })
		read = tables.Columns()
		if err != nil {
			c.Log.Debug("could not read the stored spellings", "error", err)
			own.problem.Store(new(cure.FaultOf(table.InNamespace(namespace, err))))
			due = time.Now().Add(max(retry.Next(), 10*time.Since(began)))
			continue
		}
		retry.Reset()
		own.directory.Store(d)
		own.problem.Store(nil)
		due = time.Now().Add(max(rescanAfter, rescanFactor*time.Since(began)))
	}
}

var errUnchained = cure.With(errors.New("the worker sends it no spellings"),
	"give every worker --lookalikes, and every process and NATS room for them")

// DirectoryReport returns the memory that spellings take, and why some namespace's are not kept up as they should be.
func (c *Checker) DirectoryReport() (bytes uint64, problem cure.Fault) {
	bytes = c.chained(context.Background()).Directory.Bytes()
	for i := range c.scanned {
		bytes += c.scanned[i].directory.Load().Bytes()
		problem = cmp.Or(problem, *cmp.Or(c.scanned[i].problem.Load(), &cure.Fault{}))
	}
	return bytes, problem
}
