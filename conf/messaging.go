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
