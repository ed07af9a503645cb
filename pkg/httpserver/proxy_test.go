package httpserver_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/httpserver"
)

func TestARequestShowsThatItCameThroughAProxy(t *testing.T) {
	for rest, proxied := range map[string]bool{
		"1.1\r\nHost: 127.0.0.1:8080":                      false,
		"1.1\r\nHost: LOCALHOST":                           false,
		"1.1\r\nHost: [::1]:8080":                          false,
		"1.0\r\nHost: 127.0.0.1:8080":                      true,
		"1.1\r\nHost: example.com":                         true,
		"1.1\r\nHost: localhost\r\nX-Real-IP: 192.0.2.1":   true,
		"1.1\r\nHost: localhost\r\nForwarded: for=unknown": true,
		"1.1\r\nHost: localhost\r\nx-forwarded-for:":       true,
	} {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET / HTTP/" + rest + "\r\n\r\n")))
		if err != nil || httpserver.Proxied(r) != proxied {
			t.Errorf("%q: want %t, with the error %v", rest, proxied, err)
		}
	}
}
