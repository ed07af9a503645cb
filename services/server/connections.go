package server

import (
	"fmt"
	"math"
	"runtime"
	"syscall"

	"github.com/vacancy/vacancy/pkg/config"
)

const (
	adminConnections = 64
	// otherDescriptors is for files, NATS and its embedded store, and Postgres other than for look-ups.
	otherDescriptors = 96
	// redisPerCore is the size of the Redis client's pool.
	redisPerCore = 10
	// natsPeers is the most nodes in a fleet, each of which may connect to --nats-listen.
	natsPeers = 1024
)

// limitConnections settles MaxConnections, so that clients of the public address
// cannot use up the descriptors that the rest of the process needs.
func (s *Server) limitConnections() error {
	// Go has already raised the soft limit as far as the hard one lets it.
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return fmt.Errorf("read the limit on descriptors: %w", err)
	}
	allowed := publicConnections(&s.Settings, int(min(descriptors.Cur, math.MaxInt32)))
	if s.MaxConnections > allowed && s.Has(config.API) {
		s.Log.Warn("--max-connections is more than the limit on descriptors allows, so it is lowered: raise ulimit -n",
			"asked", s.MaxConnections, "allowed", allowed, "descriptors", descriptors.Cur)
	}
	if s.MaxConnections == 0 || s.MaxConnections > allowed {
		s.MaxConnections = allowed
	}
	return nil
}

// publicConnections returns how many of a process's descriptors its public address may have.
// However few there are, it gets a quarter.
func publicConnections(c *config.Settings, descriptors int) int {
	// There may be as many look-up connections again for --lookup-url.
	kept := adminConnections + otherDescriptors + 2*c.LookupConnections
	if c.NeedsRedis() {
		kept += 2 * redisPerCore * runtime.GOMAXPROCS(0) // a failover opens a second pool
	}
	if c.NATSListen != "" {
		kept += min(natsPeers, descriptors/8)
	}
	return max(descriptors-kept, descriptors/4, 1)
}
