package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/hint"
)

type role string

const (
	workerRole role = "worker"
	nodeRole   role = "node"
	apiRole    role = "api"
)

type serveCommand struct {
	databaseFlags
	tableFlags
	Roles []role `enum:"worker,node,api" default:"worker,node,api" help:"What this process does: any of ${enum}."`
	ID    string `placeholder:"ID" help:"This process's name in the fleet. Default: its host and port."`
	serviceFlags
	natsFlags
	NATSReplicas int    `name:"nats-replicas" default:"1" help:"Copies of the stream and snapshots in a NATS cluster. 1 to 5."`
	NATSListen   string `name:"nats-listen" placeholder:"HOST:PORT" help:"Let other processes reach the embedded NATS server here."`
	DataDir      string `type:"path" placeholder:"DIR" help:"Where the embedded NATS server keeps its data. Default: a temporary directory, so each start scans the table."`
}

func (c *serveCommand) has(r role) bool { return slices.Contains(c.Roles, r) }

// streams reports whether this process is a candidate for the slot.
func (c *serveCommand) streams() bool { return c.has(workerRole) && c.Checker != postgresChecker }

// needsRedis reports whether this process reads or writes a shared filter.
func (c *serveCommand) needsRedis() bool {
	return c.Checker.shared() && (c.has(nodeRole) || c.has(apiRole))
}

const maxIDBytes = 128

func (c *serveCommand) validate() error {
	switch {
	case len(c.Roles) == 0:
		return hint.With(errors.New("--roles is empty"), "name any of worker, node and api")
	case c.Checker == postgresChecker && !c.has(apiRole):
		return hint.With(errors.New("--checker postgres has no use for a worker or a node"), "add api to --roles, or choose another checker")
	case c.Checker != postgresChecker && !c.has(workerRole) && c.NATSURL == "" && c.NATSListen == "":
		return hint.With(errors.New("no worker could reach this process's embedded NATS server"), "give the fleet's --nats-url, or add worker to --roles")
	case c.NATSURL != "" && c.NATSListen != "":
		return hint.With(errors.New("--nats-listen is for the embedded server, which --nats-url turns off"), "give only one of them")
	case c.NATSReplicas < 1 || c.NATSReplicas > 5:
		return fmt.Errorf("--nats-replicas %d is not between 1 and 5", c.NATSReplicas)
	case c.NATSReplicas > 1 && c.NATSURL == "":
		return hint.With(errors.New("the embedded NATS server cannot keep replicas"), "give a cluster's --nats-url")
	case len(c.ID) > maxIDBytes || printable(c.ID) != c.ID:
		return fmt.Errorf("--id must be printable text of at most %d bytes", maxIDBytes)
	}
	return c.serviceFlags.validate()
}

func (c *serveCommand) Run(ctx context.Context) error {
	p := &process{serveCommand: c, log: c.logger()}
	defer p.close()
	if err := p.prepare(ctx); err != nil {
		return err
	}
	if err := p.build(ctx); err != nil {
		return err
	}
	return p.run(ctx)
}
