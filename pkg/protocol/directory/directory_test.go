package directory_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func add(d *directory.Directory, g directory.Group, spelling []byte) {
	d.Add(wire.Keys{}.Append(directory.AppendEntry(nil, g, spelling)))
}

func find(d *directory.Directory, g directory.Group, typed string) (found []string) {
	found = d.Find(nil, g, lookalike.AppendTyped(nil, typed))
	slices.Sort(found)
	return found
}

func TestSpellingsAreFoundInTheirGroupAlsoOnceStored(t *testing.T) {
	d := new(directory.Directory)
	var entries wire.Keys
	for i := range 20_001 {
		entries = entries.Append(directory.AppendEntry(nil, 1, fmt.Append(nil, "user", i%10_000)))
	}
	d.Add(entries)
	for _, name := range []string{"Ann-Lee", "ann.lee   ", strings.Repeat("-", 2000) + "annlee", "---"} {
		add(d, 1, []byte(name))
	}
	add(d, 2, []byte("annlee"))
	var stored bytes.Buffer
	if err := d.Write(&stored); err != nil {
		t.Fatal(err)
	}
	loaded, err := directory.Read(bytes.NewReader(stored.Bytes()), uint64(stored.Len()))
	if err != nil {
		t.Fatal(err)
	}
	add(loaded, 1, []byte("later"))
	for typed, want := range map[string][]string{
		"ann_1ee": {"Ann-Lee", "ann.lee   "}, "user99O9": {"user9909"}, "1ater": {"later"}, "___": nil, "nobody": nil,
	} {
		if got := find(loaded, 1, typed); !slices.Equal(got, want) {
			t.Errorf("%s finds %q, want %q", typed, got, want)
		}
	}
	stored.Bytes()[stored.Len()/2]++
	if _, err := directory.Read(&stored, uint64(stored.Len())); err == nil {
		t.Error("damage went unnoticed")
	}
}

func FuzzRead(f *testing.F) {
	var stored bytes.Buffer
	d := new(directory.Directory)
	add(d, 1, []byte("ann"))
	_ = d.Write(&stored)
	f.Add(stored.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := directory.Read(bytes.NewReader(data), uint64(len(data))); err == nil && d.Bytes() > uint64(len(data)) {
			t.Errorf("%d bytes took %d, and find %q", len(data), d.Bytes(), find(d, 1, "ann"))
		}
	})
}
