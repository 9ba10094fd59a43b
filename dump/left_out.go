package dump

import (
	"fmt"

	"cairn/storage"
)

// LeftOut tells, a line at a time, what Save leaves out of a snapshot because damage has cost it.
func LeftOut(snapshot *storage.Snapshot, tell func(line string) error) error {
	return snapshot.Lost(func(lost storage.Lost) error {
		switch lost.Kind {
		case storage.LostGlobals:
			return tell("function libraries may be missing")
		case storage.LostRange:
			until := "the end"
			if lost.Until != nil {
				until = fmt.Sprintf("%.200q", lost.Until)
			}
			return tell(fmt.Sprintf("database %d: some keys from %.200q to %s are missing", lost.DB, lost.Name, until))
		default:
			return tell(fmt.Sprintf("database %d: the key %.200q is damaged", lost.DB, lost.Name))
		}
	})
}
