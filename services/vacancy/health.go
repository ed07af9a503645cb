package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/vacancy/vacancy/pkg/config/cli"
)

const healthTimeout = 2500 * time.Millisecond

// healthCommand is for an image that has no other program to ask with. It takes the flag that serve does,
// so that both read the same variable or file.
type healthCommand struct {
	cli.ConfigFlag
	AdminListen string `default:"127.0.0.1:8081" help:"The admin address of the process on this machine."`
}

// Run exits 1 for any failure, since Docker reserves 2.
func (c *healthCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.AdminListen+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := new(http.Transport).RoundTrip(request) // with no proxy
	if err != nil {
		fmt.Println("not ready:", printable(err.Error()))
		return errNo
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		fmt.Println("not ready:", printable(response.Status))
		return errNo
	}
	fmt.Println("ready")
	return nil
}
