package api

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/web"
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
	clients *simplelru.LRU[netip.Addr, *rate.Limiter]
}

// newLimiter returns nil, which admits everyone, for a rate of 0.
func newLimiter(perSecond float64, proxies []netip.Prefix) *limiter {
	if perSecond == 0 {
		return nil
	}
	clients, _ := simplelru.NewLRU[netip.Addr, *rate.Limiter](maxClients, nil) // fails only for a size below 1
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
		p := web.Refuse(http.StatusTooManyRequests, "at %g names a second, a request may hold at most %d", l.perSecond, l.burst)
		p.RetryAfter, p.MaxNames = time.Second, l.burst
		return p
	}
	client, now := l.client(r), time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket := l.bucket(client)
	if bucket.TokensAt(now) >= float64(names) {
		if charge {
			bucket.ReserveN(now, names)
		}
		return nil
	}
	p := web.Refuse(http.StatusTooManyRequests, "over the limit of %g names a second", l.perSecond)
	p.MaxNames = l.burst
	p.RetryAfter = max(time.Second, time.Duration((float64(names)-bucket.TokensAt(now))/l.perSecond*float64(time.Second)))
	return p
}

// owe charges r's client for work that is already done, which its next requests then wait for. One request
// owes at most a full allowance, so that none can shut its client out for long.
func (l *limiter) owe(r *http.Request, names int) {
	if l == nil || names == 0 {
		return
	}
	client := l.client(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bucket(client).ReserveN(time.Now(), l.most(names))
}

// bucket needs l.mu to be held.
func (l *limiter) bucket(client netip.Addr) *rate.Limiter {
	bucket, known := l.clients.Get(client)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), l.burst)
		l.clients.Add(client, bucket)
	}
	return bucket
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
