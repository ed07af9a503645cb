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
	statements, err := p.DB.Attach(ctx, working)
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
	return source.Code(refusal) != "" && s.Tagged() && err == nil && identity.Problem == nil
}

// attachMended publishes each namespace that was broken at the start, once it is mended. It does so
// only while the publication is for just the other ones, and so leaves alone one that attach has shaped.
func (p *Process) attachMended(ctx context.Context, working []string) error {
	for len(working) < len(p.Namespaces.All) && pace.Sleep(ctx, mendedEvery) {
		s := p.Watch.Source()
		for _, name := range s.Namespaces() {
			if slices.Contains(working, name) || examineNamespace(ctx, p.DB, s, name, true).Err() != nil {
				continue
			}
			ours, err := p.DB.AttachedAs(ctx, s.Only(working...))
			working = append(working, name)
			if ours {
				_, err = p.DB.Reattach(ctx, s.Only(working...), source.IfSomeStay)
			}
			if err != nil && ctx.Err() == nil {
				p.Log.Warn("a mended namespace is not published", "namespace", name, "error", hint.Line(err))
			}
		}
	}
	return nil
}
