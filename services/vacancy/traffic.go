package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/pkg/wait"
)

// makeTraffic plays dev's visitors while on is set: about 500 checks a second,
// one in ten for a seeded name, and two signups.
func makeTraffic(ctx context.Context, on *atomic.Bool, api apiFlags, seeded int) error {
	taken := slices.Collect(users.Generate(min(max(seeded, 1), 1000)))
	for wait.Sleep(ctx, 100*time.Millisecond) {
		if !on.Load() {
			continue
		}
		names := make([]string, 40+rand.IntN(20))
		for i := range names {
			names[i] = fmt.Sprint("visitor.", rand.Int32())
			if rand.IntN(10) == 0 {
				names[i] = taken[rand.IntN(len(taken))]
			}
		}
		// Failures show on the dashboard, which is what the traffic is for.
		_, _ = api.check(ctx, names)
		if rand.IntN(5) == 0 {
			_, _ = post[struct{}](ctx, jsonClient{api.URL, string(api.APIToken)}, "/v1/signup", map[string]string{"name": names[0]})
		}
	}
	return nil
}
