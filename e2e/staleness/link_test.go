package staleness

func linkFaults() (faults []fault) {
	for _, name := range []string{"worker to Postgres", "worker to NATS", "node to Postgres", "node to NATS"} {
		faults = append(faults,
			fault{name: name + " delayed", inject: func(s *stage) func() { return s.links[name].Delay(bound.Milliseconds()) }},
			fault{name: name + " cut", inject: func(s *stage) func() { return s.links[name].Cut() }},
			fault{name: name + " black-holed", inject: func(s *stage) func() { return s.links[name].BlackHole() }})
	}
	return faults
}
