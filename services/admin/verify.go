package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	verifyChunk = 16384
	hashBytes   = 10 // in a request, with a share of its other fields
	verifyTries = 3
	maxExamples = 10
	// verifyGrace is how long, beyond its bound, a node may take to show a proof.
	verifyGrace = 5 * time.Second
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
	ID       string   `json:"id"`
	Missing  int      `json:"missing"`
	Examples []string `json:"examples,omitempty"`
	// Unverified says why the node was not shown every name.
	Unverified string `json:"unverified,omitempty"`

	scan     wire.ID // of its filter, before the table was read
	patience time.Duration
	swapped  bool
}

var errSwapped = errors.New("filters were swapped during every try")

func (s *Server) verify(c echo.Context) error {
	locked := s.verifying.TryLock()
	if !locked {
		return web.Refuse(http.StatusConflict, "a verification is already under way")
	}
	defer s.verifying.Unlock()
	ctx := c.Request().Context()
	s.Roster.Settle(ctx)
	if !slices.ContainsFunc(s.Roster.Nodes(), wire.NodeReport.HasFilter) {
		return web.Refuse(http.StatusConflict, "no live node has a filter")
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
		result, err = s.verifyOnce(ctx, tell)
	}
	result.Done = true
	if err != nil {
		result.Error = hint.Line(err)
	}
	return tell(result)
}

// verifyOnce shows every name of one snapshot to every node. A reply counts only
// with a proof later than the snapshot, so a young name is never a miss.
func (s *Server) verifyOnce(ctx context.Context, tell func(Verification) error) (v Verification, err error) {
	var longest time.Duration
	for _, n := range s.Roster.Nodes() {
		if n.HasFilter() {
			patience := time.Duration(n.BoundMS)*time.Millisecond + verifyGrace
			longest = max(longest, patience)
			v.Nodes = append(v.Nodes, VerifiedNode{ID: n.ID, patience: patience})
		}
	}
	eachNode(v.Nodes, func(n *VerifiedNode) {
		reply, _ := s.Bus.Verify(ctx, n.ID, wire.VerifyRequest{}) // show meets any lasting failure again
		n.scan = reply.Scan
	})
	scan, err := s.DB.ScanNow(ctx, s.Watch.Source(), longest)
	if err != nil {
		return v, err
	}
	defer scan.Close()
	seen := time.Now()

	chunk := min(verifyChunk, s.Bus.MaxMessageBytes()/hashBytes)
	var names []string
	var hashes []bloom.Hash
	flush := func() error {
		eachNode(v.Nodes, func(n *VerifiedNode) { s.show(ctx, n, names, hashes, seen) })
		if slices.ContainsFunc(v.Nodes, func(n VerifiedNode) bool { return n.swapped }) {
			return errSwapped
		}
		v.Names += uint64(len(names))
		names, hashes = names[:0], hashes[:0]
		return tell(v)
	}
	err = scan.Names(func(name []byte) error {
		h, _ := namekey.Hash(name)
		// An example need not be whole, and a chunk must be bounded.
		names, hashes = append(names, string(name[:min(len(name), namekey.MaxBytes)])), append(hashes, h)
		if len(names) < chunk {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return v, err
}

func eachNode(nodes []VerifiedNode, do func(*VerifiedNode)) {
	var group sync.WaitGroup
	for i := range nodes {
		if nodes[i].Unverified == "" {
			group.Go(func() { do(&nodes[i]) })
		}
	}
	group.Wait()
}

func (s *Server) show(ctx context.Context, n *VerifiedNode, names []string, hashes []bloom.Hash, seen time.Time) {
	for began := time.Now(); ; {
		reply, err := s.Bus.Verify(ctx, n.ID, wire.VerifyRequest{Hashes: hashes, Within: time.Since(seen)})
		if err == nil && reply.Fresh {
			// A later scan rightly lacks the names deleted since our snapshot.
			n.swapped = len(reply.Missing) > 0 && reply.Scan != n.scan
			n.Missing += len(reply.Missing)
			for _, i := range reply.Missing {
				if i >= 0 && i < len(names) && len(n.Examples) < maxExamples {
					n.Examples = append(n.Examples, names[i])
				}
			}
			return
		}
		if time.Since(began) > n.patience || !pace.Sleep(ctx, 50*time.Millisecond) {
			n.Unverified = "its filter is stale"
			if err != nil {
				n.Unverified = fmt.Sprintf("it does not answer (%s)", hint.Line(err))
			}
			return
		}
	}
}
