package pgurl

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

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
