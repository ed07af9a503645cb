package admin

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestMissingNamesAreCountedButListedOnlyForThoseWhoMayReadThem(t *testing.T) {
	for listable, examples := range map[bool]int{true: 1, false: 0} {
		var n VerifiedNode
		n.record(wire.VerifyReply{Missing: []int{0}}, chunk{names: []string{"ann@example.com"}, listable: listable})
		if n.Missing != 1 || len(n.Examples) != examples {
			t.Errorf("listable %t: got %+v", listable, n)
		}
	}
}
