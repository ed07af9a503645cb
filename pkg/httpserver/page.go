package httpserver

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
	"path"

	"github.com/labstack/echo/v4"
)

//go:embed assets
var assets embed.FS

// contentPolicy lets a page use its own files and its own server, and nothing
// else. Trusted Types make the browser refuse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// RoutePage serves page/index.html of files at /, the rest of that directory
// under /page/, and what all pages share under /assets/.
func RoutePage(e *echo.Echo, files fs.FS) {
	e.GET("/", func(c echo.Context) error { return serveFile(c, files, "page/index.html") })
	e.GET("/page/*", func(c echo.Context) error { return serveFile(c, files, "page/"+c.Param("*")) })
	e.GET("/assets/*", func(c echo.Context) error { return serveFile(c, assets, "assets/"+c.Param("*")) })
}

func serveFile(c echo.Context, files fs.FS, name string) error {
	content, err := fs.ReadFile(files, name)
	if err != nil {
		return echo.ErrNotFound
	}
	header := c.Response().Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Referrer-Policy", "same-origin")
	return c.Blob(http.StatusOK, cmp.Or(contentTypes[path.Ext(name)], "text/plain; charset=utf-8"), content)
}

// contentTypes stands in for package mime, which believes the host's own table.
// A browser will not run a module that comes under a wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}
