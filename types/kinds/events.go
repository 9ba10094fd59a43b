package kinds

import (
	"maps"
	"slices"

	"cairn/storage"
	"cairn/types/event"
)

type namedEvent struct {
	name string
	kind event.Kind
}

// eventsByLength groups the events that are not ordinary writes by the length of their names.
// Every write is looked up several times, and this spares it the hashing that a map would need.
var eventsByLength = func() (index [][]namedEvent) {
	add := func(events map[string]event.Kind) {
		for _, name := range slices.Sorted(maps.Keys(events)) {
			for len(index) <= len(name) {
				index = append(index, nil)
			}
			index[len(name)] = append(index[len(name)], namedEvent{name, events[name]})
		}
	}
	add(event.OfAllTypes)
	for _, kind := range All {
		add(kind.Events)
	}
	return index
}()

// OfEvent says what an event means. It goes by the event's name, which the log also tells a replica.
func OfEvent(e storage.Event) event.Kind {
	if len(e.Name) >= len(eventsByLength) {
		return 0
	}
	for _, known := range eventsByLength[len(e.Name)] {
		if known.name == e.Name {
			return known.kind
		}
	}
	return 0
}
