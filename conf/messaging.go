package conf

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// BufferLimit bounds a client's unsent output, in bytes. 0 is no bound.
type BufferLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration // How long the output may stay over Soft.
}

// BufferLimits has a limit for each class of clients.
type BufferLimits struct{ Normal, Replica, PubSub BufferLimit }

func (l BufferLimit) String() string {
	return fmt.Sprintf("%d %d %d", l.Hard, l.Soft, l.SoftFor/time.Second)
}

// outputLimits is groups of a class and three limits. A class that is not named keeps its own.
var outputLimits = &setting{
	name: "client-output-buffer-limit", shape: additions,
	initial: "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60",
	doc:     "Groups of `class hard soft seconds`. A client is closed when its unsent output reaches `hard`, or stays over `soft` for `seconds`. 0 is no limit.",
	get: func(c *Config) string {
		return fmt.Sprintf("normal %v slave %v pubsub %v", c.OutputLimits.Normal, c.OutputLimits.Replica, c.OutputLimits.PubSub)
	},
	set: func(c *Config, text string) error { return c.OutputLimits.parse(strings.Fields(strings.ToLower(text))) },
}

func (l *BufferLimits) parse(words []string) error {
	if len(words)%4 != 0 {
		return replyText("Wrong number of arguments in buffer limit configuration.")
	}
	classes := map[string]*BufferLimit{"normal": &l.Normal, "slave": &l.Replica, "replica": &l.Replica, "pubsub": &l.PubSub}
	for group := range slices.Chunk(words, 4) {
		limit := classes[group[0]]
		if limit == nil {
			return replyText("Invalid client class specified in buffer limit configuration.")
		}
		hard, errHard := anySize.parse(group[1])
		soft, errSoft := anySize.parse(group[2])
		softFor, errSeconds := seconds.parse(group[3])
		if errHard != nil || errSoft != nil || errSeconds != nil {
			return replyText("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
		}
		*limit = BufferLimit{hard, soft, softFor}
	}
	return nil
}

// EventClasses is a set of the letters of notify-keyspace-events.
type EventClasses uint32

const (
	// eventLetters are in the order of their bits. "A" stands for the first eleven.
	eventLetters              = "g$lshzxetdanocKEmSTIV"
	usualEvents  EventClasses = 1<<11 - 1
)

// Has reports whether the set holds a letter.
func (set EventClasses) Has(letter byte) bool { return set&eventClass(letter) != 0 }

// HasAny reports whether the set holds one of the letters.
func (set EventClasses) HasAny(letters string) bool {
	return set != 0 && slices.ContainsFunc([]byte(letters), set.Has)
}

func eventClass(letter byte) EventClasses {
	if letter == 'A' {
		return usualEvents
	}
	return 1 << (strings.IndexByte(eventLetters, letter) + 1) >> 1 // 0 for an unknown letter.
}

var eventClasses = syntax[EventClasses]{
	shape: verbatim,
	parse: func(s string) (set EventClasses, err error) {
		for _, letter := range []byte(s) {
			if set |= eventClass(letter); eventClass(letter) == 0 {
				return 0, replyText("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")
			}
		}
		return set, nil
	},
	format: func(set EventClasses) string {
		var letters []byte
		if set&usualEvents == usualEvents {
			letters, set = []byte("A"), set&^usualEvents
		}
		for _, letter := range []byte(eventLetters) {
			if set.Has(letter) {
				letters = append(letters, letter)
			}
		}
		return string(letters)
	},
}
