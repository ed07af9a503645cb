package main

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/hint"
)

const (
	publicRateLimit = 20
	maxRateLimit    = 1e9
)

// accessFlags say who may use the public API, and how much.
type accessFlags struct {
	APIToken         token    `secret:"" placeholder:"TOKEN" help:"Demand this bearer token on the public /v1 routes."`
	APITokenFile     string   `placeholder:"FILE" help:"Demand one of the tokens in this file, one to a line. It is read again when it changes."`
	TrustedTokenFile string   `placeholder:"FILE" help:"Tokens whose holders are let in, and are not rate-limited."`
	NoPage           bool     `help:"Do not serve the live-check page."`
	CORSOrigin       []string `name:"cors-origin" placeholder:"ORIGIN" help:"Let pages on these origins call the API, such as https://example.com, or *."`
	RateLimit        *float64 `placeholder:"N" help:"Names a second for each client; 0 is no limit. Default: none on loopback, else 20."`
	MaxConnections   int      `placeholder:"N" help:"The most open at the public address. Default: what the descriptor limit allows."`
	TrustedProxy     []proxy  `placeholder:"CIDR" help:"Addresses or ranges whose X-Forwarded-For is believed."`
}

// proxy is a range, or one address.
type proxy netip.Prefix

func (p *proxy) UnmarshalText(text []byte) error {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		*p = proxy(netip.PrefixFrom(address, address.BitLen()))
		return nil
	}
	return (*netip.Prefix)(p).UnmarshalText(text)
}

func (p proxy) MarshalText() ([]byte, error) { return netip.Prefix(p).MarshalText() }

func (f accessFlags) proxies() []netip.Prefix {
	prefixes := make([]netip.Prefix, len(f.TrustedProxy))
	for i, p := range f.TrustedProxy {
		prefixes[i] = netip.Prefix(p)
	}
	return prefixes
}

func (f accessFlags) rateLimit(loopback bool) float64 {
	switch {
	case f.RateLimit != nil:
		return *f.RateLimit
	case loopback:
		return 0
	}
	return publicRateLimit
}

func (f accessFlags) validate() error {
	if limit := f.rateLimit(true); limit != 0 && !(limit >= 0.01 && limit <= maxRateLimit) {
		return setting.Blame("rate-limit", fmt.Errorf("--rate-limit %g is neither 0 nor between 0.01 and %g", limit, maxRateLimit))
	}
	for _, origin := range f.CORSOrigin {
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || origin != strings.ToLower(u.Scheme+"://"+u.Host) || strings.Contains(origin, "*")) {
			return setting.Blame("cors-origin", hint.With(fmt.Errorf("--cors-origin %q is not an origin", origin),
				"write it as browsers do, such as https://example.com: lower case, with no path or wildcard"))
		}
	}
	return nil
}
