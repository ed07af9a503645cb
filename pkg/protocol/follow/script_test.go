package follow

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	bound  = time.Second
	sender = 7
)

// TestScripts runs each file in testdata against a new node with a bound of one
// second. A file is blocks between blank lines: commands, "----", and all that
// those commands print. A block with no "----" must print nothing.
//
//	announce OBJECT [scan=OBJECT] [after=1] [names=a,b] [source=one] [subject=users]
//	load [OBJECT]             load what the node wants, or finish loading OBJECT
//	load-fails timeout|corrupt
//	token NAME
//	message SEQ to=OBJECT [prev=SEQ-1] [names=a,b] [deleted=N] [tokens=t] [source=one] [sender=7]
//	wait|suspend|set-clock DURATION
//	expect SUBJECT, condemn SCAN, add NAME, break OBJECT
//	message … [changes=ROW:XID,…] [xid=PROBE] [cache=one] [tracked=no]
//	announce … columns=a,b    columns with these source ids, in place of one
//	message … [opens=a,b] [columns=a,b]  what a new session forwards, and what its probes name
//	check NAME in=a,b         a namespace of these columns
//	ask NAME                  a look-up begins
//	found NAME row=ROW xmin=XID [cache=one]
//	recall NAME
//	announce … position=N     the LSN of the scan
//	message … lsn=N           that of its probes
//	check NAME, wanted, report, checkpoint, stranded
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	tokens := proof.NewLedger(sender)
	w := &world{
		t: t, node: NewNode(bound, tokens), tokens: tokens,
		stored: map[string]snapshot{}, loaded: map[string]*Replica{},
		asked: map[string]remember.Era{}, entries: map[string]remember.Entry{}, probes: map[wire.ID]string{},
	}
	w.node.Remember(&w.guard)
	w.node.Expect("users")
	line := 1
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		input, want, _ := strings.Cut(block, "\n----\n")
		var printed []string
		for command := range strings.Lines(input) {
			if strings.HasPrefix(command, "#") {
				continue
			}
			if out := w.do(parse(command)); out != "" {
				printed = append(printed, out)
			}
		}
		if got := strings.Join(printed, "\n"); got != want {
			t.Fatalf("%s:%d:\n%s\n---- got\n%s\n---- want\n%s", path, line, input, got, want)
		}
		line += strings.Count(block, "\n") + 2
	}
}

type command struct {
	verb, operand string
	options       map[string]string
}

func parse(line string) command {
	fields := strings.Fields(line)
	c := command{verb: fields[0], options: map[string]string{}}
	for _, field := range fields[1:] {
		if key, value, ok := strings.Cut(field, "="); ok {
			c.options[key] = value
		} else {
			c.operand = field
		}
	}
	return c
}

func (c command) get(key, fallback string) string { return cmp.Or(c.options[key], fallback) }

func (c command) list(key string) []string {
	return strings.FieldsFunc(c.options[key], func(r rune) bool { return r == ',' })
}

// columns returns those that a command lists or else one, whose source id it may give.
func (c command) columns() *wire.Coverage {
	return cmp.Or(c.coverage("columns"), &wire.Coverage{Columns: []wire.Column{{Source: id(c.get("source", "one"))}}})
}

// coverage returns the columns that an option lists, or nil if it is not given.
func (c command) coverage(key string) *wire.Coverage {
	if _, given := c.options[key]; !given {
		return nil
	}
	coverage := &wire.Coverage{}
	for _, name := range c.list(key) {
		coverage.Columns = append(coverage.Columns, wire.Column{Table: name, Source: id(name)})
	}
	return coverage
}

func id(name string) (id wire.ID) {
	copy(id[:], name)
	return id
}

func label(id wire.ID) string { return strings.TrimRight(string(id[:]), "\x00") }

func hash(name string) bloom.Hash { return bloom.Sum([]byte(name)) }

func filterOf(names []string) *bloom.Filter {
	f := bloom.New(bloom.Geometry{Blocks: 64, Probes: 8})
	for _, name := range names {
		f.Add(hash(name))
	}
	return f
}

type snapshot struct {
	header wire.Header
	names  []string
}

// world is a node, and the clock and object store around it.
type world struct {
	t      *testing.T
	node   *Node
	tokens *proof.Ledger
	now    proof.Instant
	stored map[string]snapshot
	loaded map[string]*Replica
	probes map[wire.ID]string // the name of each one's token, by its mark

	guard   remember.Guard
	asked   map[string]remember.Era
	entries map[string]remember.Entry
}

func (w *world) do(c command) string {
	switch c.verb {
	case "announce":
		w.announce(c)
	case "wanted":
		object, _ := w.node.Wanted(w.now)
		return "wants " + cmp.Or(object, "nothing")
	case "load":
		return w.load(c.operand)
	case "load-fails":
		err := errors.New(c.operand)
		if c.operand == "corrupt" {
			err = wire.ErrUnreadable
		}
		w.node.LoadFailed(w.mustWant(), err, w.now)
	case "token":
		w.tokens.Issue(uint64(hash(c.operand)), w.now)
	case "message":
		return w.message(c)
	case "wait", "suspend", "set-clock":
		d, err := time.ParseDuration(c.operand)
		if err != nil {
			w.t.Fatal(err)
		}
		if w.now.Wall += d; c.verb == "wait" {
			w.now.Mono += d
		}
	case "expect":
		w.node.Expect(c.operand)
	case "condemn":
		w.node.Condemn(id(c.operand))
	case "add":
		w.node.Add(hash(c.operand))
	case "break":
		w.node.Break(w.loaded[c.operand], errors.New("the tail is gone"), w.now)
	case "check":
		return w.check(c.operand, c.list("in"))
	case "ask":
		w.asked[c.operand] = w.guard.Era()
	case "found":
		w.entries[c.operand] = w.asked[c.operand].Entry(id(c.get("cache", "one")), w.number(c.options["xmin"]), remember.Bucket([]byte(c.options["row"])))
	case "recall":
		if w.node.Lookup(w.now, nil, nil).Within(bound) && w.guard.Answers(w.entries[c.operand]) {
			return "taken source=cache"
		}
		return "ask-postgres"
	case "report":
		return w.report()
	case "checkpoint":
		return w.checkpoint()
	case "stranded":
		return w.stranded()
	default:
		w.t.Fatalf("unknown command %q", c.verb)
	}
	return ""
}

func (w *world) checkpoint() string {
	h, _, ok := w.node.Checkpoint()
	if !ok {
		return "no checkpoint"
	}
	text := fmt.Sprintf("checkpoint scan=%s after=%d names=%d deleted=%d", label(h.Scan), h.After.Seq, h.Names, h.Deleted)
	if h.Coverage.Has(id("one")) {
		return text
	}
	var columns []string
	for _, c := range h.Coverage.Columns {
		columns = append(columns, c.Table)
	}
	return fmt.Sprintf("%s columns=%v", text, columns)
}

func (w *world) stranded() string {
	s, ok := w.node.Stranded()
	if !ok {
		return "not stranded"
	}
	var witnesses []string
	for _, mark := range s.Witnesses {
		witnesses = append(witnesses, w.probes[mark])
	}
	return fmt.Sprintf("stranded scan=%s after=%d names=%d witnesses=%v", label(s.Header.Scan), s.Header.After.Seq, s.Header.Names, witnesses)
}

func (w *world) number(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		w.t.Fatal(err)
	}
	return n
}

func (w *world) announce(c command) {
	after, names := c.get("after", "1"), c.list("names")
	h := wire.Header{
		Scan: id(c.get("scan", c.operand)), Subject: c.get("subject", "users"),
		After: wire.Link{Seq: w.number(after), ID: id(after)}, Names: uint64(len(names)), Coverage: c.columns(),
		Position: w.number(c.get("position", "0")),
	}
	w.stored[c.operand] = snapshot{h, names}
	w.node.Announce(wire.Announcement{Object: c.operand, Header: h})
}

func (w *world) mustWant() string {
	object, ok := w.node.Wanted(w.now)
	if !ok {
		w.t.Fatal("the script loads, but the node wants nothing")
	}
	return object
}

func (w *world) load(object string) string {
	if object == "" {
		object = w.mustWant()
	}
	s := w.stored[object]
	r, err := w.node.Loaded(object, s.header, Contents{Filter: filterOf(s.names)}, w.now)
	if err != nil {
		w.node.LoadFailed(object, err, w.now)
		return err.Error()
	}
	w.loaded[object] = r
	return ""
}

func (w *world) message(c command) string {
	seq := w.number(c.operand)
	m := wire.Message{ID: id(c.operand), Prev: id(c.get("prev", fmt.Sprint(seq-1))), Deleted: w.number(c.get("deleted", "0"))}
	for _, name := range c.list("names") {
		m.Keys = m.Keys.Append([]byte(name))
	}
	for _, name := range c.list("tokens") {
		token := wire.Token{Sender: w.number(c.get("sender", fmt.Sprint(sender))), Nonce: uint64(hash(name))}
		m.Probes = append(m.Probes, wire.Probe{
			Sources: c.columns().Sources(), Tokens: []wire.Token{token}, Caches: []wire.ID{id(c.get("cache", "one"))},
			XID: w.number(c.get("xid", "0")), LSN: w.number(c.get("lsn", "0")),
		})
		w.probes[m.Probes[len(m.Probes)-1].Mark()] = name
	}
	if forwarded := c.coverage("opens"); forwarded != nil {
		m.Opens, m.Forwards = true, forwarded.Sources()
	}
	for _, change := range c.list("changes") {
		row, xid, _ := strings.Cut(change, ":")
		m.Changes = append(m.Changes, wire.Change{Bucket: remember.Bucket([]byte(row)), XID: w.number(xid)})
	}
	m.Tracked = c.options["tracked"] != "no"
	r := w.loaded[c.options["to"]]
	followed := w.node.Following(r)
	if err := w.node.Apply(r, seq, m, w.now); err != nil {
		return err.Error()
	}
	if !followed {
		return "ignored"
	}
	return ""
}

func (w *world) check(name string, columns []string) string {
	maybe := make([]bool, 1)
	r := w.node.Lookup(w.now, []bloom.Hash{hash(name)}, maybe)
	switch {
	case r.State == proof.Loading:
		return "ask-postgres reason=loading"
	case r.State == proof.Void:
		return "ask-postgres reason=void"
	case !r.Within(bound):
		return fmt.Sprintf("ask-postgres reason=stale age=%s", r.Age)
	case slices.ContainsFunc(columns, func(column string) bool { return !r.Coverage.Has(id(column)) }):
		return "ask-postgres reason=not_covered"
	case maybe[0]:
		return "ask-postgres reason=maybe"
	}
	return fmt.Sprintf("available scan=%s age=%s", label(r.Scan), r.Age)
}

func (w *world) report() string {
	r := w.node.Report(w.now)
	text := "fresh"
	if !r.Fresh {
		text = "stale reason=" + string(r.Reason)
	}
	if r.Cursor != 0 {
		text += fmt.Sprintf(" cursor=%d", r.Cursor)
	}
	if r.Refusal != nil {
		text += " refuses=" + r.Refusal.Object
	}
	return text
}
