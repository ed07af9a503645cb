package client

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"sync"
	"time"
)

// Calls that ask the same question wait in one lane, and share its next request. There is no timer: a request leaves as
// soon as a sender is free, and no call joins it afterwards. Each name is first asked quickly, which never waits for
// Postgres. The few that need it are asked again in a lane of their own, so they neither hold up nor fail the rest.

const (
	// sendersPerLane lets one request be prepared while another is under way.
	sendersPerLane = 2
	// idleConnections are enough for a few lanes.
	idleConnections = 32
)

type merger struct {
	http *http.Client

	mu    sync.Mutex
	lanes map[laneKey]*lane // those with a sender
	most  int               // names in a request, which the server's rate limit may lower
}

// laneKey has the client, since a copy of one may have another token.
type laneKey struct {
	client *Client
	question
}

type lane struct {
	waiting []*request // only the last may have room
	senders int
	joined  int // calls, ever
}

// request is one that calls share.
type request struct {
	names   []string
	size    int
	callers int // that still wait for it

	ctx    context.Context // ends when the last caller has left
	cancel context.CancelFunc

	done    chan struct{} // closed once the next two are set
	results []Result
	err     error
}

func newMerger() *merger {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute}
	return &merger{http: &http.Client{Transport: transport}, lanes: map[laneKey]*lane{}, most: maxBatchNames}
}

// postMerged is post, for one name.
func (c *Client) postMerged(ctx context.Context, q question, name string) (Result, error) {
	for q.Quick = true; ; {
		r, at := c.merger.join(laneKey{c, q}, name)
		select {
		case <-r.done:
		case <-ctx.Done():
			c.merger.leave(r)
			return Result{}, ctx.Err()
		}
		switch {
		case r.err != nil && tooMany(r.err, len(r.names)) > 0:
		case r.err != nil:
			return Result{}, r.err
		case r.results[at].Status != "":
			return r.results[at], nil
		case !q.Quick:
			return Result{}, errors.New("the answer has no status")
		default:
			q.Quick = false
		}
	}
}

// join adds a name to a request that has yet to leave, and returns its place there.
func (m *merger) join(key laneKey, name string) (r *request, at int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.lanes[key]
	if l == nil {
		l = &lane{}
		m.lanes[key] = l
	}
	if len(l.waiting) > 0 {
		r = l.waiting[len(l.waiting)-1]
	}
	if r == nil || r.callers == 0 || len(r.names) >= m.most || r.size+len(name) > maxBatchBytes {
		r = &request{done: make(chan struct{})}
		r.ctx, r.cancel = context.WithCancel(context.Background())
		l.waiting = append(l.waiting, r)
		if l.senders < sendersPerLane {
			l.senders++
			go m.send(key, l)
		}
	}
	r.names, r.size, r.callers = append(r.names, name), r.size+len(name), r.callers+1
	l.joined++
	return r, len(r.names) - 1
}

func (m *merger) leave(r *request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.callers--
	if r.callers == 0 {
		r.cancel()
	}
}

// send makes a lane's requests until none is waiting.
func (m *merger) send(key laneKey, l *lane) {
	for r := m.next(key, l); r != nil; r = m.next(key, l) {
		r.results, r.err = key.client.post(r.ctx, key.question, r.names)
		if most := tooMany(r.err, len(r.names)); most > 0 {
			m.mu.Lock()
			m.most = most
			m.mu.Unlock()
		}
		r.cancel()
		close(r.done)
	}
}

// next takes a lane's oldest request. If there is none, the caller is no longer its sender.
func (m *merger) next(key laneKey, l *lane) (r *request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Goroutines that are ready to run get to join, for as long as some do. When there are none, this costs nothing.
	for joined := -1; joined != l.joined && len(l.waiting) < 2; {
		joined = l.joined
		m.mu.Unlock()
		runtime.Gosched()
		m.mu.Lock()
	}
	if len(l.waiting) > 0 {
		r, l.waiting = l.waiting[0], l.waiting[1:]
		return r
	}
	l.senders--
	if l.senders == 0 {
		delete(m.lanes, key)
	}
	return nil
}
