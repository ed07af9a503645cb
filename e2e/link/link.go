// Package link puts faulty networks between real servers.
package link

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/vacancy/vacancy/internal/rig"
)

// Link is a toxiproxy in front of each of some ports.
type Link struct {
	t       testing.TB
	proxies []*toxiproxy.Proxy
}

// New starts the proxies.
func New(t testing.TB, ports ...int) Link {
	l := Link{t: t}
	for _, port := range ports {
		l.proxies = append(l.proxies, l.start(rig.Address(rig.Port(t)), rig.Address(port)))
	}
	return l
}

// ToDatabase starts a proxy in front of db, and returns db's URL by way of it.
func ToDatabase(t testing.TB, db *rig.Database) (l Link, url string) {
	l = New(t, db.Cluster.Port)
	return l, strings.Replace(db.URL, rig.Address(db.Cluster.Port), l.Addresses(), 1)
}

func (l Link) start(listen, upstream string) *toxiproxy.Proxy {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, listen, upstream)
	rig.Must(l.t, proxy.Start())
	l.t.Cleanup(proxy.Stop)
	return proxy
}

// Replace drops every connection and every fault. It stands in place of healing when a process has been killed with bytes
// on their way: toxiproxy can then wait for ever to deliver them.
func (l Link) Replace() {
	for i, proxy := range l.proxies {
		proxy.Stop()
		l.proxies[i] = l.start(proxy.Listen, proxy.Upstream)
	}
}

// Addresses returns the proxies' addresses, separated by commas.
func (l Link) Addresses() string {
	var addresses []string
	for _, proxy := range l.proxies {
		addresses = append(addresses, proxy.Listen)
	}
	return strings.Join(addresses, ",")
}

// Cut closes every connection, and refuses new ones.
func (l Link) Cut() (heal func()) {
	for _, proxy := range l.proxies {
		proxy.Stop()
	}
	return func() {
		for _, proxy := range l.proxies {
			rig.Must(l.t, proxy.Start())
		}
	}
}

// Delay holds every byte back, by so many milliseconds each way.
func (l Link) Delay(ms int64) (heal func()) {
	return l.poison("latency", fmt.Sprintf(`{"latency":%d}`, ms))
}

// BlackHole swallows every byte, and closes nothing until it is healed.
func (l Link) BlackHole() (heal func()) { return l.poison("timeout", `{"timeout":0}`) }

func (l Link) poison(kind, attributes string) (heal func()) {
	for _, proxy := range l.proxies {
		for _, stream := range []string{"upstream", "downstream"} {
			_, err := proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, kind, stream, attributes)))
			rig.Must(l.t, err)
		}
	}
	return func() {
		for _, proxy := range l.proxies {
			proxy.Toxics.ResetToxics(l.t.Context())
		}
	}
}
