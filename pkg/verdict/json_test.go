package verdict

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestAppendJSONAgreesWithEncodingJSON(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]*`), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		results := Results{Results: []Result{}}
		for range rapid.IntRange(0, 3).Draw(t, "results") {
			reason := rapid.SampledFrom(Reasons()).Draw(t, "reason")
			results.Results = append(results.Results, Result{
				Name: text.Draw(t, "name"), Normalized: text.Draw(t, "normalized"), Available: rapid.Bool().Draw(t, "available"),
				Status: Taken, Source: reason.Source(), Reason: reason, StalenessMS: rapid.Int64().Draw(t, "staleness"), Detail: text.Draw(t, "detail"),
			})
		}
		want, err := json.Marshal(results)
		if got := results.AppendJSON(nil); err != nil || string(got) != string(want) {
			t.Fatalf("got %s, want %s (%v)", got, want, err)
		}
	})
}
