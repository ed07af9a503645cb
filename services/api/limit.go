package api

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/vacancy/vacancy/pkg/httpserver"
)

const (
	// maxClients bounds the limiter's memory. The least recent is forgotten first.
	maxClients = 50_000
	// burstSeconds is how much of its allowance a client may save up.
	burstSeconds = 2
)

// limiter counts names, not requests: checks let a stranger list accounts.
type limiter struct {
	perSecond float64
	burst     int
	proxies   []netip.Prefix

	mu      sync.Mutex
	clients *simplelru.LRU[netip.Addr, *allowance]
}

// allowance is how many names a client could ask about at one moment. It is negative while the client is in debt.
type allowance struct {
	names float64
	at    time.Time
}

// newLimiter returns nil, which admits everyone, for a rate of 0.
func newLimiter(perSecond float64, proxies []netip.Prefix) *limiter {
	if perSecond == 0 {
		return nil
	}
	clients, _ := simplelru.NewLRU[netip.Addr, *allowance](maxClients, nil) // fails only for a size below 1
	return &limiter{perSecond: perSecond, burst: max(1, int(burstSeconds*perSecond)), proxies: proxies, clients: clients}
}

// most returns how many of n names one request may ask about.
func (l *limiter) most(n int) int {
	if l == nil {
		return n
	}
	return min(n, l.burst)
}

// admit refuses names that are over the allowance of r's client, and otherwise charges for them if told to.
func (l *limiter) admit(r *http.Request, names int, charge bool) error {
	if l == nil {
		return nil
	}
	names = max(names, 1)
	if names > l.burst {
		p := httpserver.Refuse(http.StatusTooManyRequests, "at %g names a second, a request may hold at most %d", l.perSecond, l.burst)
		p.RetryAfter, p.MaxNames = time.Second, l.burst
		return p
	}
	client := l.client(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	left := l.allowanceOf(client)
	if left.names >= float64(names) {
		if charge {
			left.names -= float64(names)
		}
		return nil
	}
	p := httpserver.Refuse(http.StatusTooManyRequests, "over the limit of %g names a second", l.perSecond)
	p.MaxNames = l.burst
	p.RetryAfter = max(time.Second, time.Duration((float64(names)-left.names)/l.perSecond*float64(time.Second)))
	return p
}

// owe charges r's client for work that is already done, which its next requests then wait for. One request
// owes at most a full allowance, so that none can shut its client out for long.
func (l *limiter) owe(r *http.Request, names int) { l.credit(r, -l.most(names)) }

// credit adds to the allowance of r's client.
func (l *limiter) credit(r *http.Request, names int) {
	if l == nil || names == 0 {
		return
	}
	client := l.client(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.allowanceOf(client).names += float64(names)
}

// allowanceOf returns a client's allowance, brought up to date. It needs l.mu to be held.
func (l *limiter) allowanceOf(client netip.Addr) *allowance {
	now := time.Now()
	a, known := l.clients.Get(client)
	if !known {
		a = &allowance{names: float64(l.burst), at: now}
		l.clients.Add(client, a)
	}
	a.names, a.at = min(float64(l.burst), a.names+now.Sub(a.at).Seconds()*l.perSecond), now
	return a
}

// client returns the nearest address that is not a trusted proxy's. Each proxy
// appends its peer, so whatever lies further left, the client may have made up.
func (l *limiter) client(r *http.Request) netip.Addr {
	address, _ := parseAddress(r.RemoteAddr)
	var hops []string
	if len(l.proxies) > 0 {
		hops = strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	}
	for _, hop := range slices.Backward(hops) {
		previous, ok := parseAddress(strings.TrimSpace(hop))
		if !ok || !slices.ContainsFunc(l.proxies, func(p netip.Prefix) bool { return p.Contains(address) }) {
			break
		}
		address = previous
	}
	if address.Is6() {
		// One subscriber has a whole /64.
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

// parseAddress reads an address with or without a port.
func parseAddress(text string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		text = withPort.Addr().String()
	}
	address, err := netip.ParseAddr(text)
	return address.Unmap().WithZone(""), err == nil
}
