package redisfilter

import (
	_ "embed"
	"strings"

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

// scripts holds one script for each function of filter.lua, by whether it is for RedisBloom and by its name.
var scripts = map[bool]map[string]*redis.Script{false: newScripts(plainLua), true: newScripts(bloomLua)}

func newScripts(layout string) map[string]*redis.Script {
	named := map[string]*redis.Script{}
	for function := range strings.FieldsSeq("ping state check signup mark lease release begin upload apply swap") {
		named[function] = redis.NewScript(layout + filterLua + "return " + function + "()")
	}
	return named
}
