// Package process puts a running Vacancy together from its roles, for both the
// binary and the library. It opens no port but the one that NATSListen names.
package process

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/host/reload"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Process is one member of a fleet: Open, Run and Close, in that order.
type Process struct {
	Config
	DB     *primary.DB
	Watch  *watch.Watch
	Rest   *idle.Switch // nil never rests
	Bus    *bus.Bus
	Roster *bus.Roster
	// Files are read again when they change. More may be added before Run.
	Files *reload.Files
	// Checks is nil without the api role.
	Checks *check.Checker
	// Sync waits until every node knows of all earlier commits.
	Sync func(context.Context) error
	// NodeReports and WorkerReport describe its own roles. The second may be nil.
	NodeReports  []func(context.Context) wire.NodeReport
	WorkerReport func() wire.WorkerReport

	parts   []func(context.Context) error
	closers []func()
}

// Open connects to the servers and wires the roles together. c must come from NewConfig,
// and the caller must hold the lock on its DataDir. A failure closes all that was opened.
func Open(ctx context.Context, c Config) (*Process, error) {
	p := &Process{Config: c, Files: reload.New()}
	if err := p.build(ctx); err != nil {
		p.Close()
		return nil, err
	}
	p.boundCache()
	return p, nil
}

// Run runs every role until ctx ends.
func (p *Process) Run(ctx context.Context) error {
	parts, ctx := errgroup.WithContext(ctx)
	for _, part := range p.parts {
		parts.Go(func() error { return part(ctx) })
	}
	return parts.Wait()
}

// Close closes the connections, and stops an embedded NATS server.
func (p *Process) Close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
}

func (p *Process) onClose(closer func()) { p.closers = append(p.closers, closer) }
