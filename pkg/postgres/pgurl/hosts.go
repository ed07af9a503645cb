package pgurl

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// host is one entry in a connection string's list.
type host struct {
	name     string
	port     uint16
	hostaddr string // dialled in place of the name, if set
}

func (h host) portText() string { return strconv.Itoa(int(h.port)) }

// alone returns the connection string with h as its only host.
func (h host) alone(text string) string {
	return with(text, map[string]string{"host": h.name, "port": h.portText(), "hostaddr": h.hostaddr})
}

func listHosts(conn *pgconn.Config) ([]host, error) {
	var hosts []host
	for _, attempt := range attempts(conn) {
		hosts = append(hosts, host{name: attempt.Host, port: attempt.Port})
	}
	hosts = slices.Compact(hosts)
	list := parameters(conn.RuntimeParams).take("hostaddr")
	if list == "" {
		return hosts, nil
	}
	addresses := strings.Split(list, ",")
	if len(addresses) != len(hosts) {
		return nil, badValue("hostaddr", "one address for each host")
	}
	for i, address := range addresses {
		if address != "" && net.ParseIP(address) == nil {
			return nil, badValue("hostaddr", "numeric addresses")
		}
		hosts[i].hostaddr = address
	}
	return hosts, nil
}

// EachAddress splits a config from EachHost into one for each address that its name has now, in the order that they would be tried.
func EachAddress(ctx context.Context, config *pgx.ConnConfig) ([]*pgx.ConnConfig, error) {
	if filepath.IsAbs(config.Host) {
		return []*pgx.ConnConfig{config}, nil
	}
	addresses, err := config.LookupFunc(ctx, config.Host)
	if err != nil {
		return nil, err
	}
	var configs []*pgx.ConnConfig
	for _, address := range addresses {
		one := config.Copy()
		one.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
		configs = append(configs, one)
	}
	return configs, nil
}

// dialAddresses makes conn dial each hostaddr, and keep the names for TLS.
func dialAddresses(conn *pgconn.Config, hosts []host) {
	known := map[string][]string{}
	for _, h := range hosts {
		if h.hostaddr != "" {
			known[h.name] = append(known[h.name], net.JoinHostPort(h.hostaddr, h.portText()))
		}
	}
	resolve := conn.LookupFunc
	conn.LookupFunc = func(ctx context.Context, name string) ([]string, error) {
		if addresses := known[name]; addresses != nil {
			return slices.Clone(addresses), nil
		}
		return resolve(ctx, name)
	}
}
