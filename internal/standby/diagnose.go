package standby

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
)

// Diagnose tries url as look-ups of s would, changing nothing.
func Diagnose(ctx context.Context, primary *source.DB, s *source.Source, url string, bound time.Duration) source.Finding {
	const check, tries = "lookup URL", 10
	server, err := Open(ctx, primary, url, 1, bound)
	if err != nil {
		return source.Failed(check, err)
	}
	defer server.Close()
	var age time.Duration
	for range tries {
		if age, err = server.Compare(ctx); !errors.Is(err, Starting) && !errors.Is(err, Lagging) || !pace.Sleep(ctx, 50*time.Millisecond) {
			break
		}
	}
	if err == nil {
		statements := &pgx.Batch{}
		for _, name := range s.Namespaces() {
			statements.Queue(s.Namespace(name).ConfirmSQL(), s.Namespace(name).ConfirmArgs([]string{}, nil)...)
		}
		age, err = server.Send(ctx, statements)
	}
	switch {
	case errors.Is(err, Lagging):
		return source.Finding{Check: check, Level: source.Warning, Detail: err.Error(), Cure: "the primary answers until it has caught up"}
	case err != nil:
		return source.Failed(check, hint.With(err, "mend --lookup-url or its role's grants, or leave it out"))
	case age == 0:
		return source.Finding{Check: check, Level: source.OK, Detail: "it leads to the primary"}
	}
	return source.Finding{Check: check, Level: source.OK, Detail: fmt.Sprintf("it leads to a standby, at most %s behind", age.Round(time.Millisecond))}
}
