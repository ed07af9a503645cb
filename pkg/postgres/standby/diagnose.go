package standby

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/wait"
)

const checkName = "lookup URL"

// Diagnose tries url as look-ups of s would, changing nothing.
func Diagnose(ctx context.Context, db *primary.DB, s *table.Deployment, url string, bound time.Duration) doctor.Finding {
	server, err := Open(ctx, db, url, 1, bound)
	if err != nil {
		return doctor.Failed(checkName, err)
	}
	defer server.Close()
	age, err := server.tryLookups(ctx, s)
	switch {
	case errors.Is(err, Lagging), errors.Is(err, NotStreaming):
		return warning(err.Error(), "the primary answers until it has caught up")
	case errors.Is(err, NeedsGrant):
		return warning(err.Error(), cure.Of(err))
	case errors.Is(err, Unwanted) && server.demand == pgurl.PreferStandby:
		return warning(err.Error(), "the primary answers until one of its hosts is a standby")
	case err != nil:
		return doctor.Failed(checkName, cure.With(err, "mend --lookup-url or its role's grants, or leave it out"))
	case server.LeadsToPrimary():
		return doctor.Finding{Check: checkName, Level: doctor.OK, Detail: "it leads to the primary"}
	}

	detail := fmt.Sprintf("it leads to a standby, at most %s behind", age.Round(time.Millisecond))
	return doctor.Finding{Check: checkName, Level: doctor.OK, Detail: detail}
}

func warning(detail, cure string) doctor.Finding {
	return doctor.Finding{Check: checkName, Level: doctor.Warning, Detail: detail, Cure: cure}
}

// tryLookups sends each namespace's statement, with no names in it.
func (s *Server) tryLookups(ctx context.Context, described *table.Deployment) (time.Duration, error) {
	if err := s.awaitComparison(ctx); err != nil {
		return 0, err
	}
	statements := &pgx.Batch{}
	for _, name := range described.Names() {
		namespace := described.Namespace(name)
		statements.Queue(namespace.ConfirmSQL(), namespace.ConfirmArgs(table.Asked{Names: []string{}})...)
	}
	return s.Send(ctx, statements)
}

// awaitComparison compares more than once, since a standby has first to be vetted, and then to reach a note.
func (s *Server) awaitComparison(ctx context.Context) (err error) {
	const tries, pause = 10, 50 * time.Millisecond
	for range tries {
		_, err = s.Compare(ctx)
		if !errors.Is(err, Starting) && !errors.Is(err, Lagging) {
			break
		}
		wait.Sleep(ctx, pause)
	}
	return err
}
