package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// arrivals records when each numbered name reached a reader.
type arrivals struct {
	at   []time.Time
	done chan struct{}
}

func (a *arrivals) note(name []byte) {
	if i, err := strconv.Atoi(string(name)); err == nil {
		if a.at[i] = time.Now(); i == len(a.at)-1 {
			close(a.done)
		}
	}
}

// follower is a node's own path from NATS to a filter, with a clock at its end.
type follower struct {
	*arrivals
	last   wire.Link
	filter *bloom.Filter
}

func (f *follower) Last() (wire.Link, bool) { return f.last, true }

func (f *follower) Apply(_ context.Context, seq uint64, m wire.Message) error {
	for key := range m.Keys.All() {
		f.filter.Add(bloom.Sum(key))
		f.note(key)
	}
	f.last = wire.Link{Seq: seq, ID: m.ID}
	return nil
}

// readBare notes names straight from a slot of its own.
func readBare(ctx context.Context, conn *pgconn.PgConn, a *arrivals) {
	for {
		message, err := conn.ReceiveMessage(ctx)
		if err != nil {
			return
		}
		if data, ok := message.(*pgproto3.CopyData); ok && data.Data[0] == pglogrepl.XLogDataByteID {
			xlog, _ := pglogrepl.ParseXLogData(data.Data[1:]) // a failure shows as a name that never arrives
			change, _ := pglogrepl.Parse(xlog.WALData)
			if insert, ok := change.(*pglogrepl.InsertMessage); ok {
				a.note(insert.Tuple.Columns[1].Data)
			}
		}
	}
}

func BenchmarkVisible(b *testing.B) {
	const commits = 20_000
	db := filled(b, 100_000)
	fleet := db.Fleet(rig.NewNATS(b).URL, 1, 1)
	fleet.Nodes[0].Terminate() // the follower takes its place
	bus := fleet.Bus(b)
	announced, err := bus.Announced(b.Context())
	rig.Must(b, err)
	conn, err := pgconn.Connect(b.Context(), db.URL+"&replication=database")
	rig.Must(b, err)
	temporary := pglogrepl.CreateReplicationSlotOptions{Temporary: true}
	_, err = pglogrepl.CreateReplicationSlot(b.Context(), conn, "bare", "pgoutput", temporary)
	rig.Must(b, err)
	rig.Must(b, pglogrepl.StartReplication(b.Context(), conn, "bare", 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + db.Name + "'"},
	}))

	bare := &arrivals{make([]time.Time, commits), make(chan struct{})}
	node := &follower{
		&arrivals{make([]time.Time, commits), make(chan struct{})}, announced.Header.After, bloom.New(announced.Header.Geometry),
	}
	ctx, stop := context.WithCancel(b.Context())
	var readers sync.WaitGroup
	readers.Go(func() { readBare(ctx, conn, bare) })
	readers.Go(func() { _ = bus.Follow(ctx, node) }) // a break shows as a name that never arrives

	returned, writer, began := make([]time.Time, commits), db.Session(), time.Now().Add(time.Second)
	for i := range returned {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Millisecond)))
		_, err := writer.Exec(context.Background(), "INSERT INTO users (username) VALUES ($1)", strconv.Itoa(i))
		rig.Must(b, err)
		returned[i] = time.Now()
	}
	rate := commits / time.Since(began).Seconds()
	var p99 []float64
	figures := newTable(fmt.Sprintf("At %s commits/s", whole(rate)), "p50, ms", "p99, ms")
	for i, a := range []*arrivals{bare, node.arrivals} {
		select {
		case <-a.done:
		case <-time.After(rig.Patience):
			b.Fatal("the last name never arrived")
		}
		var delays loadgen.Histogram
		for i, at := range a.at {
			delays.Add(at.Sub(returned[i]))
		}
		p99 = append(p99, delays.MS(0.99))
		figures.row([]string{"A bare pgoutput reader", "A node"}[i], fmt.Sprintf("%.2f", delays.MS(0.5)), fmt.Sprintf("%.2f", p99[i]))
	}
	stop()
	readers.Wait()
	targets := newTargets()
	targets.atMost("p99 ÷ the bare reader's", p99[1]/p99[0], 3)
	show(figures, targets.figures)
	targets.print()
}

func BenchmarkDrain(b *testing.B) {
	db := filled(b, 1)
	fleet := db.Fleet(rig.NewNATS(b).URL, 1, 1)
	worker := fleet.Workers[0]
	// Room enough that no rebuild competes.
	worker.Command("rebuild", "--capacity", "3000000").Want(0)
	fleet.Nodes[0].Terminate()
	figures := newTable("One transaction of", "Worker, s", "pg_recvlogical, s", "Worker's peak memory, MB")
	var ratio float64
	var memory []float64
	for _, rows := range []uint64{500_000, 2_000_000} {
		worker.Terminate()
		db.Do("CHECKPOINT")
		db.Do("SELECT pg_copy_logical_replication_slot($1, 'peer')", db.Name)
		db.Do("INSERT INTO users (username) SELECT $1::bigint || '.' || i FROM generate_series(1, $1::bigint) i", rows)
		end := rig.Value[string](db, "SELECT pg_current_wal_flush_lsn()::text")
		db.Do("CHECKPOINT")
		theirs := seconds(func() {
			cmd := exec.Command(filepath.Join(db.Cluster.Bin, "pg_recvlogical"), "-d", db.URL, "-S", "peer",
				"--start", "--no-loop", "-E", end, "-F", "0", "-f", "-",
				"-o", "proto_version=2", "-o", "streaming=on", "-o", "publication_names="+db.Name)
			cmd.Env, cmd.Stderr = append(os.Environ(), "PGOPTIONS=-c logical_decoding_work_mem=4MB"), os.Stderr
			rig.Must(b, cmd.Run())
		})
		db.Await("the peer to let go", "SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'peer'")
		db.Do("SELECT pg_drop_replication_slot('peer')")
		ours := seconds(func() {
			worker.Start()
			for worker.Metric("vacancy_published_names_total") < float64(rows) {
				time.Sleep(100 * time.Millisecond)
			}
		})
		ratio, memory = theirs/ours, append(memory, peakMB(b, worker))
		figures.row(whole(float64(rows))+" rows", fmt.Sprintf("%.1f", ours), fmt.Sprintf("%.1f", theirs), whole(memory[len(memory)-1]))
		worker.AwaitStatus("the worker to settle", func(s admin.Status) bool { return s.Healthy })
		db.Await("the slot to catch up", "SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots", end)
	}
	targets := newTargets()
	targets.atLeast("Speed ÷ pg_recvlogical's", ratio, 0.9)
	targets.atMost("Memory, for 4 times the rows", memory[1]/memory[0], 1.2)
	show(figures, targets.figures)
	targets.print()
}
