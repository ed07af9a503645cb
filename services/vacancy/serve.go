package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/services/process"
	"github.com/vacancy/vacancy/services/server"
)

type serveCommand struct{ cli.ServeFlags }

func (*serveCommand) Run(ctx context.Context, given config.Settings) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	s, err := listen(ctx, given)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Reload = reload
	return s.Run(ctx)
}

// listen turns settings into a server that has yet to connect.
func listen(ctx context.Context, given config.Settings) (*server.Server, error) {
	options := &slog.HandlerOptions{Level: given.LogLevel}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if given.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	config, err := process.NewConfig(given, log)
	if err != nil {
		return nil, err
	}
	return server.Listen(ctx, server.Config{Config: config})
}
