package process

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/wait"
)

const mendedEvery = 2 * time.Second

// attach publishes the tables of the namespaces that work, and arranges for the others to follow.
func (p *Process) attach(ctx context.Context, e doctor.Examination) error {
	working := e.Deployment.Only(e.Working...)
	statements, err := slot.Attach(ctx, p.DB, working, slot.Request{})
	if err != nil && !p.streamsSomething(ctx, working, err) {
		return err
	}
	if err != nil {
		p.Log.Warn("some tables are not published", "error", cure.Line(err))
	} else if len(statements) > 0 {
		p.Log.Info("attached", "publication", p.Name)
	}
	publication, err := slot.ReadPublication(ctx, catalog.Now(p.DB), nil)
	if err != nil {
		return err
	}
	if err := publication.CheckOwned(p.DB); err != nil {
		p.Log.Warn(err.Error(), "cure", cure.Of(err))
	}
	p.parts = append(p.parts, func(ctx context.Context) error { return p.attachMended(ctx, e.Working) })
	return nil
}

// streamsSomething reports whether some namespace can have a filter although Postgres has refused to attach another.
func (p *Process) streamsSomething(ctx context.Context, s *table.Deployment, refusal error) bool {
	identity, err := catalog.Now(p.DB).Identify(ctx, &s.Set)
	return primary.Code(refusal) != "" && len(s.Names()) > 1 && err == nil && identity.Problem == nil
}

// attachMended publishes each namespace that was broken at the start, once it is mended. It does so
// only while the publication is for just the other ones, and so leaves alone one that attach has shaped.
func (p *Process) attachMended(ctx context.Context, working []string) error {
	waits := wait.Backoff{First: 2 * mendedEvery, Most: time.Minute}
	for pause := mendedEvery; len(working) < len(p.Namespaces.All) && wait.Sleep(ctx, pause); {
		pause = mendedEvery
		s := p.Watch.Deployment()
		for _, name := range s.Names() {
			if slices.Contains(working, name) || doctor.ExamineNamespace(ctx, p.DB, s, name, true).Err() != nil {
				continue
			}
			err := p.publishBeside(ctx, s, working, name)
			if err == nil {
				working = append(working, name)
			} else if ctx.Err() == nil {
				// Each try may queue for a lock on the table, so tries that fail become rare.
				pause = waits.Next()
				p.Log.Warn("a mended namespace is not published yet", "namespace", name, "error", cure.Line(err))
			}
		}
	}
	return nil
}

// publishBeside adds a namespace to the publication, if that is for just the working ones.
func (p *Process) publishBeside(ctx context.Context, s *table.Deployment, working []string, name string) error {
	ours, err := slot.AttachedAs(ctx, p.DB, s.Only(working...))
	if ours {
		_, err = slot.Attach(ctx, p.DB, s.Only(append(slices.Clone(working), name)...), slot.Request{Change: slot.IfSomeStay})
	}
	return err
}
