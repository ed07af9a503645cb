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

// newScripts returns one script for each function of filter.lua, by its name.
func newScripts(bloom bool) map[string]*redis.Script {
	layout := plainLua
	if bloom {
		layout = bloomLua
	}
	scripts := map[string]*redis.Script{}
	for function := range strings.FieldsSeq("ping state check signup mark lease release begin upload apply swap") {
		scripts[function] = redis.NewScript(layout + filterLua + "return " + function + "()")
	}
	return scripts
}
