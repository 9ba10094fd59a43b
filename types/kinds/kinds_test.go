package kinds

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"cairn/codec/rdb"
	"cairn/conf"
	"cairn/storage"
	"cairn/types"
	"cairn/types/event"
)

func TestEveryKindHasItsRequiredParts(t *testing.T) {
	const everyClass = ^conf.EventClasses(0)
	for i, kind := range All {
		for part, present := range map[string]bool{
			"Type":                     kind.Type != 0,
			"Name":                     kind.Name != "",
			"Encoding":                 kind.Encoding != nil,
			"Class":                    kind.Class == types.NoClass || everyClass.Has(kind.Class),
			"Sweep, for HasExpired":    kind.Sweep != nil || kind.HasExpired == nil,
			"Check":                    kind.Check != nil,
			"Rebuild":                  kind.Rebuild != nil,
			"RDB.ValueType":            kind.RDB.ValueType != nil,
			"RDB.Write":                kind.RDB.Write != nil,
			"RDB.Reads or RDB.Modules": len(kind.RDB.Reads)+len(kind.RDB.Modules) > 0,
			"RDB.Read":                 kind.RDB.Read != nil,
		} {
			if !present {
				t.Errorf("kind %d, %q, lacks %s", i, kind.Name, part)
			}
		}
	}
}

// owners notes who has claimed each of some things.
type owners[T comparable] map[T]string

func (o owners[T]) claim(t *testing.T, owner, what string, things ...T) {
	t.Helper()
	for _, thing := range things {
		if other, taken := o[thing]; taken {
			t.Errorf("%s and %s both claim the %s %v", other, owner, what, thing)
		}
		o[thing] = owner
	}
}

func TestNothingIsClaimedTwice(t *testing.T) {
	numbers, names := owners[storage.Type]{0: "a missing key"}, owners[string]{Name(0): "a missing key"}
	valueTypes, modules := owners[byte]{rdb.TypeModule: "modules", rdb.TypePrereleaseModule: "modules"}, owners[uint64]{}
	events := owners[string]{}
	for name := range event.OfAllTypes {
		events[name] = "all types"
	}
	for _, kind := range All {
		numbers.claim(t, kind.Name, "number", kind.Type)
		names.claim(t, kind.Name, "name", kind.Name)
		valueTypes.claim(t, kind.Name, "RDB type", kind.RDB.Reads...)
		modules.claim(t, kind.Name, "module", kind.RDB.Modules...)
		for name := range kind.Events {
			events.claim(t, kind.Name, "event", name)
		}
	}
}

func TestEveryDeclaredKindIsListed(t *testing.T) {
	files, err := filepath.Glob("../*/*.go")
	if err != nil {
		t.Fatal(err)
	}
	declaration := regexp.MustCompile(`(?m)^var Kind = types\.Kind\{`)
	var declaring []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if declaration.Match(source) {
			declaring = append(declaring, file)
		}
	}
	if len(declaring) != len(All) {
		t.Errorf("All has %d kinds, but these files declare one: %v", len(All), declaring)
	}
}

func TestTheNumbersOfFormat1AreKept(t *testing.T) {
	for number, want := range []string{"none", "string", "list", "set", "zset", "hash", "stream", "MBbloom--"} {
		if got := Name(storage.Type(number)); got != want {
			t.Errorf("type %d is %q, want %q", number, got, want)
		}
	}
}

func TestEventsAreFoundByTheirNames(t *testing.T) {
	want := map[string]event.Kind{"": 0, "hset": 0, "get": 0, "a name that is longer than that of any event": 0}
	maps.Copy(want, event.OfAllTypes)
	for _, kind := range All {
		maps.Copy(want, kind.Events)
	}
	for name, kind := range want {
		if got := OfEvent(storage.Event{Name: name}); got != kind {
			t.Errorf("the event %q is of kind %b, want %b", name, got, kind)
		}
	}
}
