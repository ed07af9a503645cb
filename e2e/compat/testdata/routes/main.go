// Routes prints the routes of the tree that it is built in, one to a line. The
// tests run it in each release's tree, since the binary cannot list its own.
package main

import (
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/api"
)

func main() {
	list("public", api.New(api.Config{Metrics: prometheus.NewRegistry()}).Handler())
	list("admin", admin.New(admin.Config{Metrics: prometheus.NewRegistry(), Dev: &admin.Dev{}}).Handler())
}

func list(server string, handler http.Handler) {
	for _, route := range handler.(*echo.Echo).Routes() {
		fmt.Println(server, route.Method, route.Path)
	}
}
