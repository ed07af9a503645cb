package leftslot

import (
	"context"
	"fmt"
	"sync"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/wait"
)

const check = "slot left"

// Diagnose has a finding for each host, and for each leftover. It waits to see whether a suspect slot
// moves. It must not be called beside Run.
func (f *Finder) Diagnose(ctx context.Context) doctor.Findings {
	findings := make(doctor.Findings, len(f.hosts))
	var lookers sync.WaitGroup
	for i, h := range f.hosts {
		lookers.Go(func() { findings[i] = f.diagnose(ctx, h) })
	}
	leftovers, err := f.lookForLeftovers(ctx)
	lookers.Wait()
	if err != nil {
		findings = append(findings, doctor.Warned(check, err))
	}
	for _, l := range leftovers {
		findings = append(findings, doctor.Warned(check, l.Problem()))
	}
	return findings
}

func (f *Finder) diagnose(ctx context.Context, h *host) doctor.Finding {
	found, err := f.look(ctx, h)
	if found == suspect {
		wait.Sleep(ctx, h.judge.patience)
		found, err = f.look(ctx, h)
	}
	switch {
	case err != nil:
		return doctor.Finding{
			Check: check, Level: doctor.Warning, Detail: fmt.Sprintf("could not look for slot %s on %s: %v", f.db.Name(), h.address, err),
			Cure: "if that server was once the primary, look in its pg_replication_slots when it is back",
		}
	case found == left:
		problem := f.explain(h.address)
		return doctor.Finding{Check: check, Level: doctor.Warning, Detail: problem.Error(), Cure: cure.Of(problem)}
	}
	return doctor.Finding{Check: check, Level: doctor.OK, Detail: "none was left on " + h.address}
}
