package leftslot

import (
	"context"
	"fmt"
	"sync"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
)

// Diagnose has a finding for each host. It waits to see whether a suspect slot
// moves. It must not be called beside Run.
func (f *Finder) Diagnose(ctx context.Context) source.Findings {
	findings := make(source.Findings, len(f.hosts))
	var lookers sync.WaitGroup
	for i, h := range f.hosts {
		lookers.Go(func() { findings[i] = f.diagnose(ctx, h) })
	}
	lookers.Wait()
	return findings
}

func (f *Finder) diagnose(ctx context.Context, h *host) source.Finding {
	const check = "slot left"
	found, err := f.look(ctx, h)
	if found == suspect {
		pace.Sleep(ctx, h.judge.patience)
		found, err = f.look(ctx, h)
	}
	switch {
	case err != nil:
		return source.Finding{
			Check: check, Level: source.Warning, Detail: fmt.Sprintf("could not look for slot %s on %s: %v", f.db.Name(), h.address, err),
			Cure: "if that server was once the primary, look in its pg_replication_slots when it is back",
		}
	case found == left:
		problem := f.explain(h.address)
		return source.Finding{Check: check, Level: source.Warning, Detail: problem.Error(), Cure: hint.Of(problem)}
	}
	return source.Finding{Check: check, Level: source.OK, Detail: "none was left on " + h.address}
}
