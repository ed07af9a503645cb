package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vacancy/vacancy/pkg/hint"
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	server  *server.Server
	private bool // it has no port
}

// Embed starts a server that stores its streams in dir. It opens a port only if
// listen names one, and then demands c's token or user, if it has any.
func Embed(dir, listen string, c Config, log *slog.Logger) (*Embedded, error) {
	options := &server.Options{
		JetStream: true, StoreDir: dir, NoSigs: true, DontListen: listen == "",
		Authorization: c.Token, Username: c.User, Password: c.Password,
	}
	if listen != "" {
		host, port, err := net.SplitHostPort(listen)
		if err == nil {
			options.Host = host
			options.Port, err = strconv.Atoi(port)
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("--nats-listen %s: %w", listen, err), "write it as 127.0.0.1:4222")
		}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("set up embedded NATS: %w", err)
	}
	logger := serverLog{log: log.With("role", "nats"), fatal: make(chan error, 1)}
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
		return nil, hint.With(fmt.Errorf("start embedded NATS: %w", err), "check --nats-listen and --data-dir")
	}
	return &Embedded{s, options.DontListen}, nil
}

// Close stops the server.
func (e *Embedded) Close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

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
