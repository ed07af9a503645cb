package staleness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/vacancy/vacancy/e2e/rig"
)

// link is the proxies between one role and one kind of server.
type link struct {
	t       *testing.T
	proxies []*toxiproxy.Proxy
}

func newLink(t *testing.T, ports ...int) link {
	l, server := link{t: t}, toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, port := range ports {
		proxy := toxiproxy.NewProxy(server, fmt.Sprint(port), rig.Address(rig.Port(t)), rig.Address(port))
		rig.Must(t, proxy.Start())
		t.Cleanup(proxy.Stop)
		l.proxies = append(l.proxies, proxy)
	}
	return l
}

func (l link) addresses() string {
	var addresses []string
	for _, proxy := range l.proxies {
		addresses = append(addresses, proxy.Listen)
	}
	return strings.Join(addresses, ",")
}

// cut closes every connection, and refuses new ones.
func (l link) cut() (heal func()) {
	for _, proxy := range l.proxies {
		proxy.Stop()
	}
	return func() {
		for _, proxy := range l.proxies {
			rig.Must(l.t, proxy.Start())
		}
	}
}

// delay holds every byte back, by so many milliseconds each way.
func (l link) delay(ms int64) (heal func()) {
	return l.poison("latency", fmt.Sprintf(`{"latency":%d}`, ms))
}

// blackHole swallows every byte, and closes nothing until it is healed.
func (l link) blackHole() (heal func()) { return l.poison("timeout", `{"timeout":0}`) }

func (l link) poison(kind, attributes string) (heal func()) {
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

func linkFaults() (faults []fault) {
	for _, name := range []string{"worker to Postgres", "worker to NATS", "node to Postgres", "node to NATS"} {
		faults = append(faults,
			fault{name: name + " delayed", inject: func(s *stage) func() { return s.links[name].delay(bound.Milliseconds()) }},
			fault{name: name + " cut", inject: func(s *stage) func() { return s.links[name].cut() }},
			fault{name: name + " black-holed", inject: func(s *stage) func() { return s.links[name].blackHole() }})
	}
	return faults
}
