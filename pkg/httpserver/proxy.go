package httpserver

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

var forwardingHeaders = []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Forwarded", "Via"}

// Proxied reports whether a request to a loopback address shows that a proxy has passed it on. Unless it is told
// to, nginx adds no forwarding header. It then speaks HTTP/1.0, or passes on the site's own host name.
func Proxied(r *http.Request) bool {
	has := func(header string) bool { return len(r.Header[header]) > 0 }
	return slices.ContainsFunc(forwardingHeaders, has) || !r.ProtoAtLeast(1, 1) || !IsLocalName(r.Host)
}

// IsLocalName reports whether a Host header is localhost or an IP address, and so no name that a stranger controls.
func IsLocalName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if strings.EqualFold(host, "localhost") {
		return true
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil
}
