package server

import (
	"log/slog"
	"math"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/services/process"
)

func TestThePublicAddressLeavesDescriptorsForTheRest(t *testing.T) {
	plain := config.Default[config.Settings]()
	usual := publicConnections(&plain, 1024)
	if usual != 856 {
		t.Errorf("got %d of 1,024 descriptors, and the manual says 856", usual)
	}
	redis, lookups, peers := plain, plain, plain
	redis.Checker, lookups.LookupConnections, peers.NATSListen = config.Redis, 64, "127.0.0.1:4222"
	for _, c := range []config.Settings{redis, lookups, peers} {
		if got := publicConnections(&c, 1024); got >= usual {
			t.Errorf("%+v needs more descriptors, yet leaves the public address %d", c, got)
		}
	}
	if got := publicConnections(&plain, 128); got != 32 {
		t.Errorf("got %d of 128 descriptors, want a quarter", got)
	}
}

func TestMaxConnectionsNeverExceedsWhatDescriptorsAllow(t *testing.T) {
	settle := func(asked int) (int, error) {
		s := &Server{Config: Config{Config: process.Config{Log: slog.New(slog.DiscardHandler)}}}
		s.MaxConnections = asked
		err := s.limitConnections()
		return s.MaxConnections, err
	}
	allowed, _ := settle(0)
	for asked, want := range map[int]int{5: 5, math.MaxInt: allowed} {
		if got, err := settle(asked); got != want || got == 0 || err != nil {
			t.Errorf("asked for %d: got %d, %v; want %d", asked, got, err, want)
		}
	}
}
