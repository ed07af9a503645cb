package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	verifyChunk = 16384
	hashBytes   = 10 // in a request, with a share of its other fields
	verifyTries = 3
	maxExamples = 10
	// verifyGrace is how long, beyond its bound, a node may take to show a proof.
	verifyGrace = 5 * time.Second
	// verifyLockWait is how long one locked table may hold up the verification of the others.
	verifyLockWait = 2 * time.Second
)

// Verification is one line of the answer to POST /v1/verify.
type Verification struct {
	Done  bool           `json:"done"`
	Names uint64         `json:"names"` // read so far
	Nodes []VerifiedNode `json:"nodes"`
	Error string         `json:"error,omitempty"`
}

// VerifiedNode is what one node's filter was found to lack.
type VerifiedNode struct {
	ID      string `json:"id"`
	Shown   uint64 `json:"shown"` // names of which it said whether it holds them
	Missing int    `json:"missing"`
	// Examples are some of the missing names. They leave out any that need a token which the request lacks.
	Examples []string `json:"examples,omitempty"`
	// Unverified says why the node was not shown every name.
	Unverified string `json:"unverified,omitempty"`

	scan      wire.ID // of its filter, before the table was read
	patience  time.Duration
	swapped   bool
	givenUp   bool
	uncovered []wire.ID // columns that its filter lacks
}

var errSwapped = errors.New("filters were swapped during every try")

func (s *Server) verify(c echo.Context) error {
	locked := s.verifying.TryLock()
	if !locked {
		return httpserver.Refuse(http.StatusConflict, "a verification is already under way")
	}
	defer s.verifying.Unlock()
	ctx := c.Request().Context()
	s.Roster.Settle(ctx)
	if !slices.ContainsFunc(s.Roster.Nodes(), wire.NodeReport.HasFilter) {
		return httpserver.Refuse(http.StatusConflict, "no live node has a filter")
	}
	c.Response().Header().Set("Content-Type", "application/x-ndjson")
	control := http.NewResponseController(c.Response().Writer)
	// The server's own limits are for requests that end in seconds.
	if err := control.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	tell := func(v Verification) error {
		return errors.Join(control.SetWriteDeadline(time.Now().Add(time.Minute)), json.NewEncoder(c.Response()).Encode(v), control.Flush())
	}
	var result Verification
	err := errSwapped
	for try := 0; try < verifyTries && errors.Is(err, errSwapped); try++ {
		result, err = s.verifyOnce(ctx, c.Request(), tell)
	}
	result.Done = true
	if err != nil {
		result.Error = cure.Line(err)
	}
	return tell(result)
}

// verifier is one try at showing every stored name to every node. A reply counts only
// with a proof later than the name's snapshot, so a young name is never a miss.
type verifier struct {
	*Server
	request *http.Request
	result  Verification
	tell    func(Verification) error
	pause   time.Duration // the longest that a node may keep the scan waiting

	scan *scan.Scan // nil until it is needed, and after it has failed
	seen time.Time  // just after scan's snapshot
	// halted is why the names could not be shown, as against read. It ends the try.
	halted error
}

func (s *Server) verifyOnce(ctx context.Context, r *http.Request, tell func(Verification) error) (Verification, error) {
	v := &verifier{Server: s, request: r, tell: tell}
	defer v.closeScan()
	for _, n := range s.Roster.Nodes() {
		if n.HasFilter() {
			patience := time.Duration(n.BoundMS)*time.Millisecond + verifyGrace
			v.pause = max(v.pause, patience)
			v.result.Nodes = append(v.result.Nodes, VerifiedNode{ID: n.ID, patience: patience})
		}
	}
	v.eachNode(func(n *VerifiedNode) {
		reply, _ := s.Bus.Verifier(n.ID).Call(ctx, wire.VerifyRequest{}) // show meets any lasting failure again
		n.scan = reply.Scan
	})
	err := v.showAll(ctx)
	return v.result, err
}

// showAll goes on past a keyed column that it cannot read, so that one namespace's fault stays there.
func (v *verifier) showAll(ctx context.Context) error {
	announced, err := v.Bus.Announced(ctx)
	if err != nil {
		return err
	}
	if announced == nil {
		v.eachNode(func(n *VerifiedNode) { n.omit("no filter has been built yet") })
		return nil
	}
	columns, omitted := v.verifiable(announced.Header.Coverage)
	for _, column := range columns {
		if err := v.openScan(ctx); err != nil {
			return err
		}
		err := v.showColumn(ctx, column)
		if v.halted != nil {
			return v.halted
		}
		if err != nil {
			omitted = append(omitted, cure.Line(err))
			v.closeScan()
		}
	}
	for _, why := range omitted {
		for i := range v.result.Nodes {
			v.result.Nodes[i].omit(why)
		}
	}
	return nil
}

func (v *verifier) showColumn(ctx context.Context, column wire.Column) error {
	if err := v.scan.LimitLockWaits(verifyLockWait); err != nil {
		return fmt.Errorf("scan %s: %w", column, err)
	}
	v.scan.Select([]wire.Column{column})
	return v.showRows(ctx, column)
}

func (v *verifier) openScan(ctx context.Context) (err error) {
	if v.scan == nil {
		v.scan, err = scan.OpenNow(ctx, v.DB, v.pause)
		v.seen = time.Now()
	}
	return err
}

func (v *verifier) closeScan() {
	if v.scan != nil {
		v.scan.Close()
		v.scan = nil
	}
}

// chunk is some names of one keyed column.
type chunk struct {
	column wire.Column
	names  []string
	hashes []bloom.Hash
	// listable says that the caller may see the names.
	listable bool
}

// showRows shows the nodes all that the scan reads.
func (v *verifier) showRows(ctx context.Context, column wire.Column) error {
	c, size := chunk{column: column, listable: v.mayList(v.request, column)}, min(verifyChunk, v.Bus.MaxMessageBytes()/hashBytes)
	flush := func() error {
		v.halted = v.showChunk(ctx, c)
		c.names, c.hashes = c.names[:0], c.hashes[:0]
		return v.halted
	}
	err := v.scan.Rows(func(row scan.Row) error {
		name := row.Name
		if column.Kind != "" {
			name = []byte("a key of " + column.String()) // it may be a secret
		}
		// An example need not be whole, and a chunk must be bounded.
		c.names, c.hashes = append(c.names, string(name[:min(len(name), namekey.MaxBytes)])), append(c.hashes, row.Hash)
		if len(c.names) < size {
			return nil
		}
		return flush()
	})
	if err != nil {
		return cmp.Or(v.halted, err)
	}
	return flush()
}

func (v *verifier) showChunk(ctx context.Context, c chunk) error {
	v.eachNode(func(n *VerifiedNode) { v.show(ctx, n, c) })
	if slices.ContainsFunc(v.result.Nodes, func(n VerifiedNode) bool { return n.swapped }) {
		return errSwapped
	}
	v.result.Names += uint64(len(c.names))
	return v.tell(v.result)
}

func (v *verifier) eachNode(do func(*VerifiedNode)) {
	var group sync.WaitGroup
	for i := range v.result.Nodes {
		if n := &v.result.Nodes[i]; !n.givenUp {
			group.Go(func() { do(n) })
		}
	}
	group.Wait()
}

func (v *verifier) show(ctx context.Context, n *VerifiedNode, c chunk) {
	if slices.Contains(n.uncovered, c.column.Source) {
		return
	}
	for began := time.Now(); ; {
		reply, err := v.Bus.Verifier(n.ID).Call(ctx, wire.VerifyRequest{Hashes: c.hashes, Within: time.Since(v.seen), Column: c.column.Source})
		switch {
		case err == nil && reply.Fresh:
			n.record(reply, c)
			return
		case err == nil && reply.Uncovered:
			n.uncovered = append(n.uncovered, c.column.Source)
			n.omit("its filter does not cover " + c.column.String())
			return
		case time.Since(began) > n.patience || !wait.Sleep(ctx, 50*time.Millisecond):
			why := "its filter is stale"
			if err != nil {
				why = fmt.Sprintf("it does not answer (%s)", cure.Line(err))
			}
			n.omit(why)
			n.givenUp = true
			return
		}
	}
}

func (n *VerifiedNode) record(reply wire.VerifyReply, c chunk) {
	// A later scan rightly lacks the names deleted since our snapshot.
	n.swapped = len(reply.Missing) > 0 && reply.Scan != n.scan
	n.Shown += uint64(len(c.names))
	n.Missing += len(reply.Missing)
	for _, i := range reply.Missing {
		if c.listable && i >= 0 && i < len(c.names) && len(n.Examples) < maxExamples {
			n.Examples = append(n.Examples, c.names[i])
		}
	}
}

// omit adds a reason why the node was not shown every name.
func (n *VerifiedNode) omit(why string) {
	n.Unverified = strings.TrimPrefix(n.Unverified+"; "+why, "; ")
}
