package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	examineEvery = 250 * time.Millisecond
	// A stream that is being made or deleted looks unwell for a moment.
	unwellExams = 3
	// relapse is how soon a second fault shows that a restart was no cure.
	relapse = time.Minute
)

// Embedded is a NATS server inside this process. After one error from its disk a
// server takes no more writes, so this one is restarted whenever it is unwell.
type Embedded struct {
	options *server.Options
	log     *slog.Logger

	server   atomic.Pointer[server.Server]
	maxStore atomic.Int64
	fault    atomic.Pointer[error] // why it is being restarted
	stop     *context.CancelFunc   // a pointer, so that the struct is comparable
	watcher  sync.WaitGroup
}

// Embed starts a server that stores its streams in dir. It opens a port only if
// listen names one, and then demands c's token or password. Only a loopback address may do without.
func Embed(dir, listen string, c Config, log *slog.Logger) (*Embedded, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	options := &server.Options{
		JetStream: true, JetStreamDomain: c.Domain, StoreDir: dir, NoSigs: true, DontListen: listen == "",
		Authorization: c.Token, Username: c.User, Password: c.Password,
	}
	if listen != "" {
		host, port, err := net.SplitHostPort(listen)
		if err == nil {
			options.Host = host
			options.Port, err = strconv.Atoi(port)
		}
		if err != nil {
			return nil, cure.With(fmt.Errorf("--nats-listen %s: %w", listen, err), "write it as 127.0.0.1:4222")
		}
		if c.Token == "" && c.Password == "" && !isLoopback(host) {
			return nil, cure.With(fmt.Errorf("--nats-listen %s can be reached from other machines", listen),
				"set --nats-token, or --nats-user and --nats-password, or listen on 127.0.0.1")
		}
	}
	e := &Embedded{options: options, log: log.With("role", "nats")}
	if err := e.start(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	e.stop = &stop
	e.watcher.Go(func() { e.watch(ctx) })
	return e, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Close stops the server.
func (e *Embedded) Close() {
	(*e.stop)()
	e.watcher.Wait()
	e.shutDown()
}

func (e *Embedded) start() error {
	s, err := server.NewServer(e.options.Clone())
	if err != nil {
		return fmt.Errorf("set up embedded NATS: %w", err)
	}
	logger := serverLog{log: e.log, fatal: make(chan error, 1)}
	s.SetLogger(logger, false, false)
	s.Start()
	select {
	case err = <-logger.fatal:
	default:
		if !s.ReadyForConnections(10 * time.Second) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		s.Shutdown()
		return cure.With(fmt.Errorf("start embedded NATS: %w", err), "check --nats-listen and --data-dir")
	}
	if config := s.JetStreamConfig(); config != nil {
		e.maxStore.Store(config.MaxStore)
	}
	e.server.Store(s)
	return nil
}

func (e *Embedded) shutDown() {
	s := e.server.Load()
	s.Shutdown()
	s.WaitForShutdown()
}

// watch restarts the server whenever it is unwell, until ctx ends. If that was no
// cure, the store goes too: it holds nothing that a rebuild cannot replace.
func (e *Embedded) watch(ctx context.Context) {
	waits := wait.Backoff{First: 100 * time.Millisecond, Most: 2 * time.Second}
	var failed time.Time
	for unwell := 0; wait.Sleep(ctx, examineEvery); {
		err := e.examine()
		if err == nil {
			unwell = 0
			if e.cramped() {
				e.log.Info("restarting embedded NATS, so that it can use the disk space that has been freed")
				e.restart(false)
			}
			continue
		}
		unwell++
		if unwell < unwellExams {
			continue
		}
		relapsed := time.Since(failed) < relapse
		if !relapsed {
			waits.Reset()
		}
		e.fault.CompareAndSwap(nil, &err)
		e.log.Warn("restarting embedded NATS", "cause", err, "emptying_its_store", relapsed)
		if wait.Sleep(ctx, waits.Next()) {
			e.restart(relapsed)
		}
		unwell, failed = 0, time.Now()
	}
}

func (e *Embedded) examine() error {
	s, cause := e.server.Load(), "JetStream is off"
	if s.JetStreamEnabled() {
		cause = s.Healthz(nil).Error
	}
	if cause == "" {
		return nil
	}
	return cure.With(fmt.Errorf("embedded NATS has failed (%s)", cause),
		"it restarts by itself; check the disk at --data-dir, and the limit on open files")
}

// cramped reports whether the disk has far more room than the server will use. A
// server takes its limit from the space that is free when it starts.
func (e *Embedded) cramped() bool { return freeBytes(e.options.StoreDir)/4 > uint64(e.maxStore.Load()) }

// restart leaves a server that cannot start for the next examination to find.
func (e *Embedded) restart(empty bool) {
	e.shutDown()
	if empty {
		if err := os.RemoveAll(filepath.Join(e.options.StoreDir, server.JetStreamStoreDir)); err != nil {
			e.log.Warn("could not empty the store of embedded NATS", "error", err)
		}
	}
	if err := e.start(); err != nil {
		e.log.Warn("could not restart embedded NATS", "error", err)
		e.fault.Store(&err)
		return
	}
	e.fault.Store(nil)
}

// inProcess connects a client to whichever server is running.
type inProcess struct{ *Embedded }

func (p inProcess) InProcessConn() (net.Conn, error) { return p.server.Load().InProcessConn() }

// serverLog passes on the server's warnings, and turns what would end the
// process into an error.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
}

func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
func (l serverLog) Warnf(format string, v ...any)  { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any) { l.log.Error(fmt.Sprintf(format, v...)) }

func (l serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
