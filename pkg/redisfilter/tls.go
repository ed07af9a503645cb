package redisfilter

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/vacancy/vacancy/pkg/cure"
)

func trust(config *tls.Config, caFile string) error {
	if caFile == "" {
		return nil
	}
	if config == nil {
		return cure.With(errors.New("--redis-ca was given, but the Redis URL does not ask for TLS"), "start it with rediss://")
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return err
	}
	config.RootCAs = x509.NewCertPool()
	found := config.RootCAs.AppendCertsFromPEM(pem)
	if !found {
		return fmt.Errorf("%s holds no certificate in PEM form", caFile)
	}
	return nil
}

// nodeDialer reaches the servers that a cluster or a sentinel announces. Without
// TLS it is nil, which leaves the client its own.
func nodeDialer(config *tls.Config, timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	if config == nil {
		return nil
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		options := &redis.Options{DialTimeout: cmp.Or(timeout, callTimeout), TLSConfig: forNode(config, host)}
		return redis.NewDialer(options)(ctx, network, address)
	}
}

// forNode accepts a certificate for host, or for the URL's host, which base names.
// Some deployments have one for each server, and others one for all.
func forNode(base *tls.Config, host string) *tls.Config {
	config := base.Clone()
	// SNI cannot carry an IP address, so there the URL's host stands.
	if net.ParseIP(host) == nil || base.ServerName == "" {
		config.ServerName = host
	}
	if base.InsecureSkipVerify {
		return config
	}
	// The standard check takes only one name, so this makes it in its place.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0] // the handshake fails without one
		options := x509.VerifyOptions{DNSName: cmp.Or(base.ServerName, host), Roots: base.RootCAs, Intermediates: x509.NewCertPool()}
		if options.DNSName == "" {
			return errors.New("the Redis server has no name to check its certificate against")
		}
		if host != "" && leaf.VerifyHostname(host) == nil {
			options.DNSName = host
		}
		for _, c := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(c)
		}
		_, err := leaf.Verify(options)
		return err
	}
	return config
}
