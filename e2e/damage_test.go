package e2e

import (
	"bytes"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// forge announces, as the next generation, a snapshot that holds only names and
// whose bytes have been through spoil.
func forge(t *testing.T, fleet *rig.Fleet, names []string, spoil func([]byte) []byte) wire.Header {
	t.Helper()
	fleet.Settle()
	bus := fleet.Bus(t)
	store, err := rig.JetStream(t, fleet.NATSURL).ObjectStore(t.Context(), fleet.DB.Name)
	rig.Must(t, err)
	// The worker would sweep the forgery away while it is still tidying.
	worker := fleet.Workers[0]
	worker.Terminate()
	defer worker.Start()

	announced, err := bus.Announced(t.Context())
	rig.Must(t, err)
	announced.Object = rand.Text()
	announced.Header.Generation++
	rand.Read(announced.Header.Scan[:])
	filter := bloom.New(announced.Header.Geometry)
	for _, name := range names {
		tag := columnkey.TagOf(announced.Header.Coverage.Columns[0])
		filter.Add(bloom.Sum(tag.AppendKey(nil, columnkey.Value{}, columnkey.Value{Text: []byte(name)})))
	}
	var snapshot bytes.Buffer
	rig.Must(t, wire.WriteSnapshot(&snapshot, announced.Header, filter))
	_, err = store.PutBytes(t.Context(), announced.Object, spoil(snapshot.Bytes()))
	rig.Must(t, err)
	rig.Must(t, bus.Announce(t.Context(), *announced))
	return announced.Header
}

func TestADamagedFilterIsCaughtByVerifyAndByTheAudit(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	names := rig.Names("user", 100)
	db.Insert(names...)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1, "--audit-rate", "1")
	v := fleet.Nodes[0]

	// A name taken after its check is no miss.
	for _, name := range rig.Names("racing", 50) {
		v.Check(name)
		db.Insert(name)
		names = append(names, name)
	}
	v.CatchUp()
	v.Command("verify").Want(0, "holds all 150 names")
	status := v.AwaitStatus("an audit", func(s admin.Status) bool { return s.Nodes[0].Checks.Audited > 0 })
	if misses := status.Nodes[0].Checks.AuditMisses; misses != 0 {
		t.Fatalf("%d audit misses on a sound filter", misses)
	}

	forged := forge(t, fleet, names[1:], bytes.Clone)
	v.AwaitStatus("the forgery to serve", func(s admin.Status) bool { return s.Healthy && s.Nodes[0].Generation == forged.Generation })
	fleet.Settle()
	v.Command("verify").Want(1, `LACKS 1 of 150 names, such as ["user.0"]`, "vacancy rebuild")

	v.Await("user.0", verdict.Taken, verdict.Maybe)
	rebuiltFor(v, "the audit found a stored name missing")
	v.AwaitStatus("the miss to be counted", func(s admin.Status) bool { return s.Nodes[0].Checks.AuditMisses > 0 })
	fleet.Settle()
	v.Command("verify").Want(0)
}

func TestAnUnreadableSnapshotIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	db.Insert("alice")
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	for cause, spoil := range map[string]func([]byte) []byte{
		"truncated":         func(b []byte) []byte { return b[:len(b)/2] },
		"wrong checksum":    func(b []byte) []byte { b[len(b)/2]++; return b },
		"format version 99": func(b []byte) []byte { b[len("VCNY")+2] = 99; return b },
	} {
		forge(t, fleet, nil, spoil)
		rebuiltFor(fleet.Nodes[0], cause)
		fleet.Nodes[0].Holds("alice")
	}
}

func TestAnUnreadableMessageBreaksTheChainUntilARebuild(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	v := fleet.Nodes[0]
	_, err := rig.JetStream(t, fleet.NATSURL).Publish(t.Context(), db.Name+".chain", []byte("\x63 from a later release"))
	rig.Must(t, err)
	db.Insert("afterwards")
	rebuiltFor(v, "the chain is broken")
	v.Holds("afterwards")
	if log := v.Log(); !strings.Contains(log, "format version 99") {
		t.Errorf("the cause is not in the log:\n%s", log)
	}
}
