package primary_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestAURLMayListOnlyOneClusterThatTakesWrites(t *testing.T) {
	t.Parallel()
	one, other := rig.NewCluster(t), rig.NewUnrelatedCluster(t)
	other.Do("ALTER ROLE postgres PASSWORD '" + one.Config().ConnConfig.Password + "'")
	rig.CopyDir(t, one.Cluster.Passfile(), other.Cluster.Passfile())
	standby := one.StartCopy(rig.Port(t), "--write-recovery-conf")
	const readWrite = "&target_session_attrs=read-write"
	want := func(what, url string, refusal error) {
		t.Helper()
		db, err := primary.Open(t.Context(), url, "hosts")
		if err == nil {
			db.Close()
		}
		if !errors.Is(err, refusal) || err != nil && cure.Of(err) == "" {
			t.Errorf("%s: got %v, want %v with any cure", what, err, refusal)
		}
	}
	want("a failover pair", standby.URLWith(one), nil)
	want("two shards", one.URLWith(other), primary.ErrSeveralClusters)
	want("two shards, for writing", other.URLWith(one)+readWrite, primary.ErrSeveralClusters)
	want("a standby of another cluster", other.URLWith(standby), primary.ErrSeveralClusters)

	one.Set("default_transaction_read_only", "on")
	want("a move from a cluster that was made read-only", one.URLWith(standby, other)+readWrite, nil)
	want("the same, by a URL that stays with the old cluster", one.URLWith(standby, other), primary.ErrSeveralClusters)
	one.Set("default_transaction_read_only", "off")

	start := other.Halt(syscall.SIGINT)
	db := one.Open(one.URLWith(other))
	awaitProbes := func(what string, refusal error) {
		t.Helper()
		rig.Eventually(t, what, func() error {
			err := slot.Probe(t.Context(), db, wire.Probe{})
			return rig.Expect(errors.Is(err, refusal), err)
		})
	}
	awaitProbes("a probe while the other shard is down", nil)
	start()
	awaitProbes("probes to stop once it is up", primary.ErrSeveralClusters)
	other.Halt(syscall.SIGINT)
	awaitProbes("probes to go on once it has gone", nil)
}
