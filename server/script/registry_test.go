package script

import (
	"strconv"
	"testing"
)

func libraryOf(name, function string) *Library {
	library := &Library{Name: name, Source: name}
	library.Functions = []*Function{{Name: function, library: library}}
	return library
}

func TestAChangeLeavesItsRegistryAloneAndCopiesLittle(t *testing.T) {
	const many = 20_000
	var first Change
	for i := range many {
		first.Added = append(first.Added, libraryOf(strconv.Itoa(i), "f"+strconv.Itoa(i)))
	}
	before, err := new(Registry).After(first)
	if err != nil {
		t.Fatal(err)
	}
	// The function f1 moves to another library.
	change := Change{Removed: first.Added[1:2], Added: []*Library{libraryOf("2", "F1")}}
	var after *Registry
	if allocations := testing.AllocsPerRun(1, func() { after, err = before.After(change) }); err != nil || allocations > 100 {
		t.Fatalf("the change made %v allocations, and gave %v", allocations, err)
	}
	if libraries, functions := after.Counts(); libraries != many-1 || functions != many-1 || after.SourceBytes() != before.SourceBytes()-1 {
		t.Errorf("there are %d libraries, %d functions and %d bytes", libraries, functions, after.SourceBytes())
	}
	if after.Function([]byte("f1")).library.Name != "2" || after.Function([]byte("f2")) != nil || after.Library("1") != nil {
		t.Error("the change was not made")
	}
	if before.Function([]byte("f1")).library.Name != "1" || before.Function([]byte("f2")) == nil || before.Library("1") == nil {
		t.Error("the earlier registry has changed")
	}
	if _, err := before.After(Change{Added: change.Added}); err == nil {
		t.Error("two libraries share a function's name")
	}
}
