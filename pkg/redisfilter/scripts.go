package redisfilter

import (
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed plain.lua
	plainLua string
	//go:embed bloom.lua
	bloomLua string
	//go:embed filter.lua
	filterLua string
)

// scripts holds one script for each function of filter.lua.
type scripts struct {
	ping, state, check, signup, mark, lease, release, begin, upload, apply, swap *redis.Script
}

func newScripts(bloom bool) scripts {
	layout := plainLua
	if bloom {
		layout = bloomLua
	}
	script := func(function string) *redis.Script {
		return redis.NewScript(layout + filterLua + "return " + function + "()")
	}
	return scripts{
		ping: script("ping"), state: script("state"), check: script("check"), signup: script("signup"), mark: script("mark"),
		lease: script("lease"), release: script("release"),
		begin: script("begin"), upload: script("upload"), apply: script("apply"), swap: script("swap"),
	}
}
