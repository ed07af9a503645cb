package main

import (
	"fmt"
	"runtime"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("vacancy %s (%s, format %d, key %s)\n", config.Version, runtime.Version(), wire.Version, namekey.Version)
	return err
}
