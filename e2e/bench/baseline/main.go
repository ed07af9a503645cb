// Baseline is what a user would write instead of Vacancy: an echo handler with
// one indexed query for each check, and another with one query for each batch.
//
//	baseline [-cache] [-indexed EXPRESSION] ADDRESS DATABASE-URL
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/labstack/echo/v4"
)

type answer struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Source    string `json:"source,omitempty"`
}

func main() {
	cached := flag.Bool("cache", false, "keep the answer to each single check for a second")
	indexed := flag.String("indexed", "lower(username)", "what a lower-cased name is compared with")
	flag.Parse()
	pool, err := pgxpool.New(context.Background(), flag.Arg(1))
	if err != nil {
		log.Fatal(err)
	}
	var cache *expirable.LRU[string, bool]
	if *cached {
		cache = expirable.NewLRU[string, bool](100_000, nil, time.Second)
	}
	e := echo.New()
	e.GET("/v1/check", checkOne(pool, *indexed, cache))
	e.POST("/v1/check", checkBatch(pool, *indexed))
	log.Fatal(e.Start(flag.Arg(0)))
}

func checkOne(pool *pgxpool.Pool, indexed string, cache *expirable.LRU[string, bool]) echo.HandlerFunc {
	query := "SELECT NOT EXISTS (SELECT FROM users WHERE " + indexed + " = $1)"
	return func(c echo.Context) error {
		a := answer{Name: strings.ToLower(c.QueryParam("name"))}
		if cache != nil {
			var known bool
			if a.Available, known = cache.Get(a.Name); known {
				a.Source = "cache"
				return c.JSON(http.StatusOK, a)
			}
		}
		if err := pool.QueryRow(c.Request().Context(), query, a.Name).Scan(&a.Available); err != nil {
			return err
		}
		if cache != nil {
			cache.Add(a.Name, a.Available)
		}
		return c.JSON(http.StatusOK, a)
	}
}

func checkBatch(pool *pgxpool.Pool, indexed string) echo.HandlerFunc {
	query := "SELECT " + indexed + " FROM users WHERE " + indexed + " = ANY($1)"
	return func(c echo.Context) error {
		var batch struct{ Names []string }
		if err := c.Bind(&batch); err != nil {
			return err
		}
		for i, name := range batch.Names {
			batch.Names[i] = strings.ToLower(name)
		}
		rows, err := pool.Query(c.Request().Context(), query, batch.Names)
		if err != nil {
			return err
		}
		var stored string
		taken := map[string]bool{}
		_, err = pgx.ForEachRow(rows, []any{&stored}, func() error {
			taken[stored] = true
			return nil
		})
		if err != nil {
			return err
		}
		results := make([]answer, len(batch.Names))
		for i, name := range batch.Names {
			results[i] = answer{Name: name, Available: !taken[name]}
		}
		return c.JSON(http.StatusOK, map[string][]answer{"results": results})
	}
}
