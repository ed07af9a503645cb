package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
)

// Postgres is a private cluster with logical replication turned on. Its one
// user, postgres, has a random password, kept in a password file.
type Postgres struct {
	Bin      string   // directory of the programs; found if empty
	Dir      string   // holds the cluster, its password file and its log
	Port     int      // chosen if 0
	Settings []string // further name=value pairs
	Env      []string // further variables
	*Child
}

// Data returns the cluster's own directory.
func (p *Postgres) Data() string { return filepath.Join(p.Dir, "data") }

// Passfile returns the file that holds the password.
func (p *Postgres) Passfile() string { return filepath.Join(p.Dir, "pgpass") }

// URL returns the address of the postgres database. It holds no password.
func (p *Postgres) URL() string {
	passfile := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(p.Passfile()))
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable&passfile=%s", p.Port, passfile)
}

// Start creates the cluster if there is none, and returns once it answers.
func (p *Postgres) Start(ctx context.Context) error {
	if err := p.start(ctx); err != nil {
		return fmt.Errorf("start Postgres: %w", err)
	}
	return nil
}

func (p *Postgres) start(ctx context.Context) (err error) {
	if p.Dir, err = filepath.Abs(p.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	version, err := os.ReadFile(filepath.Join(p.Data(), "PG_VERSION"))
	fresh := errors.Is(err, os.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	if p.Bin == "" {
		if p.Bin, err = FindPostgres(ctx, strings.TrimSpace(string(version))); err != nil {
			return err
		}
	}
	if p.Port == 0 {
		if p.Port, err = FreePort(ctx); err != nil {
			return err
		}
	}
	dir, err := os.Open(p.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if fresh {
		if err := p.initialize(ctx, dir); err != nil {
			return err
		}
	}
	cmd, home, err := p.command(context.WithoutCancel(ctx), dir, "postgres")
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, "-D", home+"/data", "-p", strconv.Itoa(p.Port))
	for _, setting := range append([]string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "wal_level=logical",
	}, p.Settings...) {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	if p.Child, err = Spawn(cmd, filepath.Join(p.Dir, "log")); err != nil {
		return err
	}
	return p.Await(ctx, func(ctx context.Context) error {
		conn, err := pgconn.Connect(ctx, p.URL())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// initialize makes the cluster aside, so that an interrupted run leaves none.
func (p *Postgres) initialize(ctx context.Context, dir *os.File) error {
	password, aside, seed := rand.Text(), filepath.Join(p.Dir, "new"), filepath.Join(p.Dir, "password")
	defer os.Remove(seed)
	err := errors.Join(
		os.RemoveAll(aside),
		os.WriteFile(p.Passfile(), []byte("127.0.0.1:*:*:postgres:"+password+"\n"), 0o600),
		os.WriteFile(seed, []byte(password), 0o600))
	if err != nil {
		return err
	}
	cmd, home, err := p.command(ctx, dir, "initdb")
	if err != nil {
		return err
	}
	if owner := cmd.SysProcAttr.Credential; owner != nil {
		if err := os.Chown(seed, int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	cmd.Args = append(cmd.Args, "-D", home+"/new", "--pwfile", home+"/password",
		"--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, strings.Join(strings.Fields(string(out)), " "))
	}
	return os.Rename(aside, p.Data())
}

// command prepares one of Postgres's programs, and returns the path by which it
// knows p.Dir. Postgres refuses to run as root, so root lends it another user.
func (p *Postgres) command(ctx context.Context, dir *os.File, program string) (cmd *exec.Cmd, home string, err error) {
	cmd = exec.CommandContext(ctx, filepath.Join(p.Bin, program))
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", slices.Concat(os.Environ(), []string{"LC_ALL=C"}, p.Env), &syscall.SysProcAttr{}
	if os.Geteuid() != 0 {
		return cmd, p.Dir, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return nil, "", fmt.Errorf("find a user to run as: %w", err)
		}
	}
	var uid, gid uint32
	if _, err := fmt.Sscan(account.Uid+" "+account.Gid, &uid, &gid); err != nil {
		return nil, "", fmt.Errorf("read the ids of user %s: %w", account.Username, err)
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uid, Gid: gid}
	return cmd, reach(cmd, dir), dir.Chown(int(uid), int(gid))
}

// Close shuts the cluster down, ending its sessions.
func (p *Postgres) Close() error { return p.Stop(syscall.SIGINT) }

// FindPostgres returns the directory of an installed server of the given major
// version or, given "", of the first that is 15 or later. PATH comes first.
func FindPostgres(ctx context.Context, major string) (string, error) {
	places := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	} {
		found, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(found)
		places = append(places, found...)
	}
	for _, bin := range places {
		out, err := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "--version").Output()
		if err != nil {
			continue
		}
		var found int
		_, err = fmt.Sscanf(string(out), "initdb (PostgreSQL) %d", &found)
		if err == nil && found >= 15 && (major == "" || major == strconv.Itoa(found)) {
			// A link on PATH need not have the other programs beside it.
			initdb, err := filepath.EvalSymlinks(filepath.Join(bin, "initdb"))
			return filepath.Dir(initdb), err
		}
	}
	if major != "" {
		return "", cure.With(fmt.Errorf("the data directory was made by Postgres %s, which is not installed", major),
			"install that version, or choose a new --data-dir")
	}
	return "", cure.With(errors.New("no Postgres server of version 15 or later is installed"),
		"run `apt-get install postgresql` or `brew install postgresql@18`, or name its programs' directory with --postgres-bin")
}
