package verdict

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAppendJSONAgreesWithEncodingJSON(t *testing.T) {
	anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ -~]*`), anyBytes)
	rapid.Check(t, func(t *rapid.T) {
		results := Results{Results: []Result{}}
		// Each differs from the one before in at most one field beside its names.
		var r Result
		for range rapid.IntRange(0, 20).Draw(t, "results") {
			r.Name, r.Normalized = text.Draw(t, "name"), text.Draw(t, "normalized")
			switch reason := rapid.SampledFrom(Reasons()).Draw(t, "reason"); rapid.IntRange(0, 7).Draw(t, "field") {
			case 0:
				r.Available = !r.Available
			case 1:
				r.Status = rapid.SampledFrom([]Status{Available, Taken}).Draw(t, "status")
			case 2:
				r.Source = reason.Source()
			case 3:
				r.Reason = reason
			case 4:
				r.StalenessMS = rapid.Int64().Draw(t, "staleness")
			case 5:
				r.Detail = text.Draw(t, "detail")
			case 6:
				r.Normalized = r.Name
			}
			results.Results = append(results.Results, r)
		}
		var want strings.Builder
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(results)
		if got := results.AppendJSON(nil); err != nil || string(got)+"\n" != want.String() {
			t.Fatalf("got %s, want %s (%v)", got, &want, err)
		}
	})
}
