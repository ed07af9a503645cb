package slot_test

import (
	"regexp"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestATableWhoseRowsMayBeElsewhereHasNoSourceID(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do("CREATE EXTENSION citext; CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler")
	pg.PartitionT(2)
	db, s := pg.AttachT()
	for _, c := range []struct{ change, undo, cause string }{
		{"ALTER EXTENSION citext ADD TABLE t", "ALTER EXTENSION citext DROP TABLE t", "an extension has claimed"},
		{"ALTER EXTENSION citext ADD TABLE t1", "ALTER EXTENSION citext DROP TABLE t1", "an extension has claimed"},
		{"ALTER TABLE t1 SET ACCESS METHOD other", "ALTER TABLE t1 SET ACCESS METHOD heap", "not heap"},
	} {
		pg.Do(c.change)
		identity, err := catalog.Now(db).Identify(t.Context(), &s.Set)
		if rig.Must(t, err); identity.Columns[0].Source != (wire.ID{}) {
			t.Fatalf("there is still an id after %s", c.change)
		}
		rig.Contains(t, cure.Line(identity.Problem), c.cause, "--checker postgres")
		pg.Do(c.undo)
		identity, err = catalog.Now(db).Identify(t.Context(), &s.Set)
		rig.Must(t, err)
		rig.Must(t, identity.Problem)
	}
}

func TestAnotherSlotsTextPluginIsSentOnlyPrintableProbes(t *testing.T) {
	pg := rig.NewCluster(t)
	pg.Do("SELECT pg_create_logical_replication_slot('neighbour', 'test_decoding')")
	rig.Must(t, slot.Probe(t.Context(), pg.Open(pg.URL), wire.Probe{Sources: []wire.ID{{0xff}}, Tokens: []wire.Token{{Sender: '"', Nonce: 1 << 63}}}))
	sent := rig.Value[[]byte](pg, `SELECT data FROM pg_logical_slot_get_binary_changes('neighbour', NULL, NULL) WHERE position('message' IN data) > 0`)
	content := regexp.MustCompile(`content:([A-Za-z0-9+/=]+)$`).FindSubmatch(sent)
	if content == nil {
		t.Fatalf("the neighbour was sent %q", sent)
	}
	if p, err := wire.DecodeProbe(content[1]); err != nil || p.Sources[0] != (wire.ID{0xff}) {
		t.Errorf("got %+v, %v", p, err)
	}
}
