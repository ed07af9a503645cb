// Package simulation runs the real decision cores of workers and nodes, with no
// servers, clocks or goroutines. The test chooses who moves next and what goes
// wrong, from a seed. VACANCY_SEED repeats one schedule.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	bound     = time.Second
	schedules = 2400
	steps     = 1500
)

type world struct {
	*rand.Rand
	now      time.Duration // true time, which only the judge reads
	db       database
	images   []database // of db, oldest first
	upheaval upheaval   // the last
	nats     broker
	workers  [2]worker
	nodes    [2]node
	redis    redis
	writers  [2]writer
	reader   reader
	sync     syncing

	fleet     settings // of the nodes, and of each worker that has not been reconfigured
	remembers bool
	recalled  int            // answers from a cache
	answers   int            // by a filter within the bound
	partial   int            // of those, by one that had lost some columns
	carries   [upheavals]int // by what came before each
	broken    error
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	w.nats.objects = map[string][]byte{}
	w.db.run, w.db.cacheID, w.db.freed = w.newID(), w.newID(), map[string]time.Duration{}
	for table := range maxColumns {
		w.db.columnOf[table], w.db.state[table] = table, w.newID()
	}
	for column := range 1 + w.IntN(maxColumns) {
		w.fleet.has[column] = true
	}
	w.workers[0].settings, w.workers[1].settings = w.fleet, w.fleet
	w.remembers = seed%4 == 0 // a cache's buckets are costly to make
	for i := range w.nodes {
		w.nodes[i] = w.newNode(i == 0)
	}
	w.reader = w.newReader()
	w.copyDatabase()
	return w
}

// move lets one part do one thing.
func (w *world) move() {
	worker, node := &w.workers[w.IntN(2)], &w.nodes[w.IntN(2)]
	switch w.IntN(23) {
	case 0:
		w.now += time.Duration(w.IntN(60)) * time.Millisecond
	case 1:
		w.commit()
	case 2:
		w.finishCommit()
		if w.IntN(4) == 0 {
			w.copyDatabase()
		}
	case 3, 4, 5:
		w.read(worker)
	case 6, 7:
		w.publish(worker)
	case 8:
		w.probe(worker)
	case 9:
		w.maintain(worker)
	case 10:
		w.takeSlot(worker)
	case 11:
		w.sendToken(node)
		w.load(node)
		w.nats.tokens = append(w.nats.tokens, w.reader.tokens.Issue(w.Uint64(), w.trueClock()))
	case 12, 13, 14:
		w.deliver(node)
	case 15:
		w.judge(node)
		w.judgeShared()
		w.judgeCache(node)
	case 19:
		w.lookUp(node)
		w.deleteRow()
	case 20, 21, 22:
		w.stepSync(node)
	case 16, 17, 18:
		w.write(&w.writers[w.IntN(2)])
	}
}

// fault makes one thing go wrong.
func (w *world) fault() {
	worker, n := &w.workers[w.IntN(2)], &w.nodes[w.IntN(2)]
	faults := []func(){
		func() { w.crash(worker) },
		func() { w.db.holder = nil }, // the worker does not know
		func() { w.loseAck(worker) },
		func() { w.askForRebuild(worker) },
		func() { w.checkpoint(n) },
		func() { *n = w.newNode(n.suspends) },
		func() { w.misdeliver(n) },
		func() { w.disturbClock(n) },
		func() { w.now += time.Duration(w.IntN(2000)) * time.Millisecond },
		w.scrambleSyncs, w.scrambleTokens, w.loseTail, w.loseMiddle, w.purge, func() { clear(w.nats.objects) },
		w.failOverRedis, func() { w.redis.live = nil }, func() { w.redis.next = nil },
		func() { w.writers[w.IntN(2)] = writer{} }, func() { w.reader = w.newReader() },
		w.detachPartition, func() { w.killBackend(n) },
		w.restartPostgres, w.failOver, w.restore, w.advanceSlot, w.commitUnstreamed, w.hangCommit,
		w.swapTables, w.swapTables, w.swapTables, func() { w.reconfigure(worker) }, func() { w.reconfigure(worker) },
	}
	faults[w.IntN(len(faults))]()
}

// upset is a fault of the server, or a rebuild, which a restore can then go back past.
func (w *world) upset() {
	rebuild := func() { w.askForRebuild(&w.workers[0]); w.askForRebuild(&w.workers[1]) }
	faults := []func(){w.restartPostgres, w.failOver, w.failOver, w.restore, w.restore, rebuild, w.fault, w.fault}
	faults[w.IntN(len(faults))]()
}

func (w *world) run() error {
	// Some schedules are calm, and some are storms.
	rarity, fault := 10+w.IntN(200), w.fault
	// A carry needs a filter in good order, so some leave it time to recover between upheavals.
	if w.IntN(4) == 0 {
		rarity, fault = 100+rarity, w.upset
	}
	for range steps {
		if w.IntN(rarity) == 0 {
			fault()
		}
		if w.move(); w.broken != nil {
			return w.broken
		}
	}
	// Always falling back would be no better than no filter.
	calm := w.now
	for i := range w.workers {
		if k := &w.workers[i]; k.settings != w.fleet {
			w.crash(k)
			k.settings = w.fleet
		}
	}
	for range 100 * steps {
		if w.move(); w.broken != nil {
			return w.broken
		}
		if w.provenSince(w.nodes[0].provenAt, calm) && w.provenSince(w.nodes[1].provenAt, calm) && w.provenSince(w.reader.provenAt, calm) {
			return nil
		}
	}
	return fmt.Errorf("the nodes did not recover: %+v", w.reports())
}

func TestThePromiseHoldsOnEverySchedule(t *testing.T) {
	// Each emptied cache leaves 8 MiB of garbage beside a tiny heap. At the default pace, collecting it is half of the work.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	first, count := uint64(rand.Uint32()), uint64(schedules)
	if text := os.Getenv("VACANCY_SEED"); text != "" {
		var err error
		if first, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatal(err)
		}
		count = 1
	}
	var answers, partial, recalled, early int
	var carries [upheavals]int
	for seed := first; seed < first+count; seed++ {
		w := newWorld(seed)
		if err := w.run(); err != nil {
			t.Fatalf("VACANCY_SEED=%d: %v", seed, err)
		}
		answers, partial, recalled = answers+w.answers, partial+w.partial, recalled+w.recalled
		early += w.sync.early
		for after, n := range w.carries {
			carries[after] += n
		}
	}
	t.Logf("seeds %d to %d: %d fresh filters held every name, %d of them for some columns only, and %d remembered names were right",
		first, first+count-1, answers, partial, recalled)
	if count > 1 && (recalled == 0 || partial == 0) {
		t.Error("no cache ever answered, or no filter that had lost a column")
	}
	t.Logf("%d calls of Sync returned before the bound", early)
	if count > 1 && early == 0 {
		t.Error("Sync always took the bound")
	}
	t.Logf("%d carries after a restart, %d after a failover, %d after a restore", carries[restarted], carries[failedOver], carries[restored])
	if count > 1 && slices.Contains(carries[:], 0) {
		t.Error("one of those never led to a carry")
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	a, b := newWorld(1), newWorld(1)
	if errA, errB := a.run(), b.run(); errA != nil || errB != nil || a.now != b.now || a.answers != b.answers || a.Uint64() != b.Uint64() {
		t.Errorf("two runs ended at %s (%v) and at %s (%v)", a.now, errA, b.now, errB)
	}
}
