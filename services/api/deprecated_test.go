package api_test

import (
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestTheDeprecatedNewStillAnswers(t *testing.T) {
	t.Parallel()
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{filter: emptyFilter{}, deprecated: true})
	rig.Contains(t, rig.Fetch(t, "GET", base+"/v1/check?name=alice", "").Body, `"source":"filter"`)
}
