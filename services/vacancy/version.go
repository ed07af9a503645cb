package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

type versionCommand struct{}

func (versionCommand) Run() error {
	version := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	_, err := fmt.Printf("vacancy %s (%s, format %d, key %s)\n", version, runtime.Version(), wire.Version, namekey.Version)
	return err
}
