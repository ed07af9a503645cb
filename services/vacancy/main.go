// Vacancy answers "is this username free?" while sparing Postgres.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9/logging"
	"github.com/willabides/kongplete"
	_ "golang.org/x/crypto/x509roots/fallback" // for a system with no root certificates, such as the image

	"github.com/vacancy/vacancy/pkg/config/cli"
	"github.com/vacancy/vacancy/pkg/cure"
)

type commands struct {
	Dev        devCommand        `cmd:"" help:"Try Vacancy: a private, seeded Postgres, embedded NATS and every role."`
	Init       initCommand       `cmd:"" help:"Find the handles in your database, and write a configuration file. Exits 1 if it cannot tell."`
	Serve      serveCommand      `cmd:"" help:"Run roles against your own servers."`
	Migrate    migrateCommand    `cmd:"" help:"Create Vacancy's own users table."`
	Seed       seedCommand       `cmd:"" help:"Fill Vacancy's own users table."`
	Doctor     doctorCommand     `cmd:"" help:"Check a database, changing nothing. Exits 1 if Vacancy could not run on it."`
	Attach     attachCommand     `cmd:"" help:"Create the publication. Run it as the table's owner."`
	Detach     detachCommand     `cmd:"" help:"Remove the slot, publication, stream, snapshots and keys. No table is touched."`
	Check      checkCommand      `cmd:"" help:"Ask whether names are free. Exits 0 if all are, 1 if not, 2 on error."`
	Status     statusCommand     `cmd:"" help:"Show the fleet. Exits 1 unless it is healthy."`
	Health     healthCommand     `cmd:"" help:"Ask the process on this machine whether it is ready. Exits 1 if not."`
	Rebuild    rebuildCommand    `cmd:"" help:"Scan the table afresh, and wait until every live node has swapped."`
	Verify     verifyCommand     `cmd:"" help:"Prove that no live node's filter lacks a stored name. Exits 1 if one does."`
	Bench      benchCommand      `cmd:"" help:"Measure a running server, on names from its own table."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print what turns on tab completion, as in: source <(vacancy completion bash)"`
}

// errNo ends a command that has printed its answer, and the answer is no.
var errNo = errors.New("no")

func main() {
	// The nodes report what the Redis client would log, once and with a cure.
	logging.Disable()
	switch err := run(os.Args[1:]); {
	case err == nil:
	case errors.Is(err, errNo):
		os.Exit(1)
	default:
		fmt.Fprintln(os.Stderr, "vacancy:", printable(withoutPasswords(err.Error())))
		if remedy := cure.Of(err); remedy != "" {
			fmt.Fprintln(os.Stderr, "hint:", printable(remedy))
		}
		os.Exit(2)
	}
}

var passwords = regexp.MustCompile(`(?i)(://[^\s:/@]*:)\S+(@)|(password=)[^\s&]+`)

// withoutPasswords is for errors that quote the command line, such as a URL given
// where a flag was expected.
func withoutPasswords(text string) string {
	return passwords.ReplaceAllString(text, "${1}${3}xxxxx${2}")
}

func newParser() (*kong.Kong, error) {
	var c commands
	return cli.NewParser(&c, kong.Name("vacancy"), kong.Description(`Answers "is this username free?" while sparing Postgres.`),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
}

func run(args []string) error {
	parser, err := newParser()
	if err != nil {
		return err
	}
	kongplete.Complete(parser)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := cli.Parse(parser, args)
	if err != nil {
		return err
	}
	ending := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if command.Command() != "serve" { // which reads its files again instead
		ending = append(ending, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), ending...)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.BindToProvider(command.Settings); err != nil {
		return err
	}
	return command.File.Locate(command.Run(command))
}
