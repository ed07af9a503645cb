package process

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
)

const mendedEvery = 2 * time.Second

// attach publishes the tables of the namespaces that work, and arranges for the others to follow.
func (p *Process) attach(ctx context.Context, e Examination) error {
	working := e.Source.Only(e.Working...)
	statements, err := p.DB.Attach(ctx, working, source.Never)
	if err != nil && !p.streamsSomething(ctx, working, err) {
		return err
	}
	if err != nil {
		p.Log.Warn("some tables are not published", "error", hint.Line(err))
	} else if len(statements) > 0 {
		p.Log.Info("attached", "publication", p.Name)
	}
	p.parts = append(p.parts, func(ctx context.Context) error { return p.attachMended(ctx, e.Working) })
	return nil
}

// streamsSomething reports whether some namespace can have a filter although Postgres has refused to attach another.
func (p *Process) streamsSomething(ctx context.Context, s *source.Source, refusal error) bool {
	identity, err := p.DB.Identify(ctx, s)
	return source.Code(refusal) != "" && len(s.Namespaces()) > 1 && err == nil && identity.Problem == nil
}

// attachMended publishes each namespace that was broken at the start, once it is mended. It does so
// only while the publication is for just the other ones, and so leaves alone one that attach has shaped.
func (p *Process) attachMended(ctx context.Context, working []string) error {
	waits := pace.Backoff{First: 2 * mendedEvery, Most: time.Minute}
	for wait := mendedEvery; len(working) < len(p.Namespaces.All) && pace.Sleep(ctx, wait); {
		wait = mendedEvery
		s := p.Watch.Source()
		for _, name := range s.Namespaces() {
			if slices.Contains(working, name) || examineNamespace(ctx, p.DB, s, name, true).Err() != nil {
				continue
			}
			err := p.publishBeside(ctx, s, working, name)
			if err == nil {
				working = append(working, name)
			} else if ctx.Err() == nil {
				// Each try may queue for a lock on the table, so tries that fail become rare.
				wait = waits.Next()
				p.Log.Warn("a mended namespace is not published yet", "namespace", name, "error", hint.Line(err))
			}
		}
	}
	return nil
}

// publishBeside adds a namespace to the publication, if that is for just the working ones.
func (p *Process) publishBeside(ctx context.Context, s *source.Source, working []string, name string) error {
	ours, err := p.DB.AttachedAs(ctx, s.Only(working...))
	if ours {
		_, err = p.DB.Attach(ctx, s.Only(append(slices.Clone(working), name)...), source.IfSomeStay)
	}
	return err
}
