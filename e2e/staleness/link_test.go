package staleness

func linkFaults() (faults []fault) {
	for _, link := range []struct {
		name string
		cut  tier
	}{{name: "worker to Postgres"}, {name: "worker to NATS"}, {name: "node to Postgres"}, {name: "node to NATS", cut: sample}} {
		name := link.name
		faults = append(faults,
			fault{name: name + " delayed", inject: func(s *stage) func() { return s.links[name].Delay(bound.Milliseconds()) }},
			fault{name: name + " cut", tier: link.cut, inject: func(s *stage) func() { return s.links[name].Cut() }},
			fault{name: name + " black-holed", inject: func(s *stage) func() { return s.links[name].BlackHole() }})
	}
	return faults
}
