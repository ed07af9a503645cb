package api

import (
	"embed"
	"net/http"
	"regexp"
	"sync"

	"github.com/labstack/echo/v4"
)

//go:embed page
var page embed.FS

//go:embed vacancy-field.js
var fieldSource []byte

// fieldScript is what every visitor downloads, so it has no comments or indentation.
var fieldScript = sync.OnceValue(func() []byte {
	return regexp.MustCompile(`(?m)^ *(//.*\n)?|/\*(?s:.*?)\*/`).ReplaceAll(fieldSource, nil)
})

// serveField lets any page load the script, also as a module. Its checks still need --cors-origin.
func serveField(c echo.Context) error {
	header := c.Response().Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	header.Set("Cache-Control", "max-age=300")
	return c.Blob(http.StatusOK, "text/javascript; charset=utf-8", fieldScript())
}
