package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"cairn/codec"
)

// census is what a paused primary has.
type census struct {
	nodeInfo
	// servedKeys are those that clients can reach.
	servedKeys int64
	// ownSlots and importedSlots are what it says of itself. owners are all the nodes that it takes to have slots, or keys of one that is moving.
	ownSlots, importedSlots []int
	owners                  []string
}

func takeCensus(ctx context.Context, client *redis.Client, inCluster bool) (c census, err error) {
	if c.nodeInfo, err = askInfo(ctx, client); err != nil || !inCluster {
		c.servedKeys = c.allKeys()
		return c, err
	}
	client = client.WithTimeout(askTimeout)
	nodes, err := client.ClusterNodes(ctx).Result()
	if err == nil {
		err = c.parseNodes(nodes)
	}
	if err != nil {
		return c, fmt.Errorf("CLUSTER NODES: %w", err)
	}
	var counts []*redis.IntCmd
	_, err = client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for db := range c.keys {
			pipe.Select(ctx, db)
			for _, slot := range slices.Concat(c.ownSlots, c.importedSlots) {
				counts = append(counts, pipe.ClusterCountKeysInSlot(ctx, slot))
			}
		}
		return nil
	})
	for _, count := range counts {
		c.servedKeys += count.Val()
	}
	return c, err
}

// parseNodes reads lines of the form "id address flags primary ping pong epoch link slots...".
func (c *census) parseNodes(nodes string) error {
	const flagsField, firstSlotField = 2, 8
	for line := range strings.Lines(nodes) {
		fields := strings.Fields(line)
		if len(fields) <= firstSlotField {
			continue
		}
		c.owners = append(c.owners, fields[0])
		if !strings.Contains(fields[flagsField], "myself") {
			continue
		}
		for _, slots := range fields[firstSlotField:] {
			if err := c.parseSlots(slots); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseSlots reads "first-last", "slot", "[slot-<-from]" or "[slot->-to]".
func (c *census) parseSlots(text string) error {
	list, numbers := &c.ownSlots, text
	if slot, from, imports := strings.Cut(strings.Trim(text, "[]"), "-<-"); imports {
		list, numbers, c.owners = &c.importedSlots, slot, append(c.owners, from)
	} else if _, to, migrates := strings.Cut(strings.Trim(text, "[]"), "->-"); migrates {
		c.owners = append(c.owners, to)
		return nil
	}
	from, to, isRange := strings.Cut(numbers, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if errors.Join(firstErr, lastErr) != nil || last >= codec.Slots {
		return fmt.Errorf("%.100q names no slots", text)
	}
	for slot := first; slot <= last; slot++ {
		*list = append(*list, slot)
	}
	return nil
}
