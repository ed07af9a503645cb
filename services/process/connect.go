package process

import (
	"context"
	"errors"
	"os"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/files"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/redisfilter"
)

// OpenDatabase connects to the primary. Only with no filter may that be through a pooler.
func (c *Config) OpenDatabase(ctx context.Context) (*primary.DB, error) {
	if c.Checker == config.Postgres {
		return primary.OpenForLookups(ctx, string(c.DatabaseURL), c.Name)
	}
	db, err := primary.Open(ctx, string(c.DatabaseURL), c.Name)
	if err == nil {
		db.AcceptUncapped, db.FailoverSlot = c.AcceptUncappedWAL, c.FailoverSlot
	}
	return db, err
}

// connectPostgres runs doctor's checks, and attaches if this process may stream.
func (p *Process) connectPostgres(ctx context.Context) (err error) {
	if p.DB, err = p.OpenDatabase(ctx); err != nil {
		return err
	}
	p.onClose(p.DB.Close)
	// RedisBloom's writer makes its own scans.
	scans := p.streams() || p.Checker == config.RedisBloom && p.Has(config.Node)
	specs := p.Specs(p.RememberTaken > 0 && p.Has(config.API))
	e := doctor.Examine(ctx, p.DB, specs, scans, p.Checker != config.Postgres)
	if len(e.Working) == 0 {
		return e.Findings.Err()
	}
	if p.streams() && p.FailoverSlot {
		e.Findings = append(e.Findings, doctor.Failover(ctx, p.DB))
		if err := e.Findings[len(e.Findings)-1:].Err(); err != nil {
			return config.Blame("failover-slot", err)
		}
	}
	s := e.Deployment
	// Vacancy's own table folds only ASCII.
	if p.streams() && !s.Own {
		if err := doctor.ExamineKey(ctx, p.DB, s.Only(e.Working...)).Err(); err != nil {
			return err
		}
	}
	for _, f := range e.Findings {
		if f.Level != doctor.OK {
			p.Log.Warn(f.Detail, "cure", f.Cure)
		}
	}
	if p.streams() {
		if err := p.attach(ctx, e); err != nil {
			return err
		}
	}
	p.Rest = idle.New(p.RestBelow)
	p.Watch = watch.New(p.DB, s, p.Rest)
	p.parts = append(p.parts, func(ctx context.Context) error { return p.Watch.Run(ctx, p.Log) })
	return nil
}

// connectRedis returns nil if this process has no use for Redis.
func (p *Process) connectRedis(ctx context.Context) (*redisfilter.Store, error) {
	if !p.NeedsRedis() {
		return nil, nil
	}
	redis := RedisConfig(p.RedisConnection)
	redis.Bloom = p.Checker == config.RedisBloom
	store, err := redisfilter.Open(p.Name, redis)
	if err != nil {
		return nil, err
	}
	p.onClose(store.Close)
	err = store.Ping(ctx)
	if errors.Is(err, redisfilter.ErrNoModule) {
		return nil, err
	}
	if err != nil {
		p.Log.Warn("checks go to Postgres until Redis answers", "error", cure.Line(err))
	}
	return store, nil
}

func (p *Process) connectNATS(ctx context.Context) (err error) {
	config := BusConfig(p.NATSConnection)
	config.Replicas = p.NATSReplicas
	if config.URL == "" {
		dir := files.NATSDir(p.DataDir)
		if p.DataDir == "" {
			if dir, err = os.MkdirTemp("", "vacancy-"); err != nil {
				return cure.With(err, "give --data-dir")
			}
			p.onClose(func() { os.RemoveAll(dir) })
		}
		if config.Embedded, err = bus.Embed(dir, p.NATSListen, config, p.Log); err != nil {
			return err
		}
		p.onClose(config.Embedded.Close)
	}
	if p.Bus, err = bus.Connect(p.Name, config, p.Log); err != nil {
		return err
	}
	p.onClose(p.Bus.Close)
	if err := p.Bus.Err(); err != nil {
		p.Log.Warn("checks go to Postgres until NATS answers", "error", cure.Line(err))
	}
	p.Roster, err = p.Bus.Roster(context.WithoutCancel(ctx))
	return err
}
