package pgsession_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestSettingsHoldOnlyInTheSessionThatTookThem(t *testing.T) {
	conn := rig.NewDatabase(t).Session()
	const awkward = `it's a \ name`
	pid, settings := conn.PgConn().PID(), map[string]string{"application_name": awkward, "no_such_setting": "on"}
	rig.Must(t, pgsession.Apply(t.Context(), conn.PgConn(), pid, settings))
	var got string
	rig.Must(t, conn.QueryRow(t.Context(), "SHOW application_name").Scan(&got))
	if got != awkward {
		t.Errorf("the setting is %q", got)
	}

	// Behind a pooler, the pid of the session is not the one that the driver was told.
	rig.Must(t, pgsession.CheckUnshared(t.Context(), conn.PgConn(), pid, awkward))
	for _, err := range []error{
		pgsession.Apply(t.Context(), conn.PgConn(), pid+1, settings),
		pgsession.CheckUnshared(t.Context(), conn.PgConn(), pid+1, awkward),
	} {
		if !errors.Is(err, pgsession.ErrPooled) {
			t.Errorf("another session got %v", err)
		}
	}
}

func TestAfterARefusalOneAttemptAtATimeGetsThrough(t *testing.T) {
	var gate pgsession.Gate
	refusal, config := errors.New("too many clients"), &pgx.ConnConfig{}
	end := func(err error) {
		config.Tracer.(pgx.ConnectTracer).TraceConnectEnd(t.Context(), pgx.TraceConnectEndData{Err: err})
	}
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	rig.Must(t, gate.Admit(abandoned, config))
	end(context.Canceled)
	rig.Must(t, gate.Admit(t.Context(), config)) // an abandoned attempt says nothing about the server
	end(refusal)

	rig.Eventually(t, "a retry", func() error { return gate.Admit(t.Context(), config) })
	err := gate.Admit(t.Context(), &pgx.ConnConfig{})
	if !errors.Is(err, refusal) {
		t.Errorf("an attempt beside the retry got %v", err)
	}
	replication := &pgx.ConnConfig{}
	replication.RuntimeParams = map[string]string{"replication": "database"}
	rig.Must(t, gate.Admit(t.Context(), replication))

	end(nil)
	for range 2 {
		rig.Must(t, gate.Admit(t.Context(), &pgx.ConnConfig{}))
	}
}
