// Baseline is what a user would write instead of Vacancy: an echo handler with
// one indexed query for each check. With a third argument, it also keeps each
// answer for a second.
//
//	baseline ADDRESS DATABASE-URL [cache]
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v4"
)

func main() {
	pool, err := pgxpool.New(context.Background(), os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	var cache *expirable.LRU[string, bool]
	if len(os.Args) > 3 {
		cache = expirable.NewLRU[string, bool](100_000, nil, time.Second)
	}
	e := echo.New()
	e.GET("/v1/check", func(c echo.Context) error {
		answer := struct {
			Name      string `json:"name"`
			Available bool   `json:"available"`
			Source    string `json:"source,omitempty"`
		}{Name: strings.ToLower(c.QueryParam("name"))}
		if cache != nil {
			var known bool
			if answer.Available, known = cache.Get(answer.Name); known {
				answer.Source = "cache"
				return c.JSON(http.StatusOK, answer)
			}
		}
		err := pool.QueryRow(c.Request().Context(), "SELECT NOT EXISTS (SELECT FROM users WHERE lower(username) = $1)", answer.Name).Scan(&answer.Available)
		if err != nil {
			return err
		}
		if cache != nil {
			cache.Add(answer.Name, answer.Available)
		}
		return c.JSON(http.StatusOK, answer)
	})
	log.Fatal(e.Start(os.Args[1]))
}
