package move

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"cairn/codec/movewire"
)

// libraries has the source code of libraries of functions, by name.
//
// Each shard has libraries of its own, and each node of the target needs them all. So the commands that
// change them are not replayed. They are only the occasion to copy what the shards have then.
type libraries map[string]string

// copyLibraries gives the target those of all shards. It names one on which two shards disagree, if there is any.
func (m *mover) copyLibraries(ctx context.Context) (disputed string, err error) {
	all := libraries{}
	for _, id := range slices.Sorted(maps.Keys(m.shards)) {
		own, err := listLibraries(ctx, m.shards[id].view().client)
		if err != nil {
			return "", err
		}
		for _, library := range own {
			if code, seen := all[library.Name]; seen && code != library.Code {
				disputed = library.Name
			}
			all[library.Name] = library.Code
		}
	}
	if m.libraries != nil && maps.Equal(all, m.libraries) {
		return disputed, nil
	}
	var batch movewire.Batch
	batch.Add(movewire.Header{Kind: movewire.Run}, []byte("FUNCTION"), []byte("FLUSH"))
	for _, code := range all {
		batch.Add(movewire.Header{Kind: movewire.Run, Flags: m.runFlags()}, []byte("FUNCTION"), []byte("LOAD"), []byte(code))
	}
	m.libraries = all
	if err = m.target.broadcast(ctx, batch); err != nil {
		m.fail(err)
	}
	return disputed, err
}

func listLibraries(ctx context.Context, client *redis.Client) ([]redis.Library, error) {
	list, err := client.WithTimeout(askTimeout).FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
	if err != nil && !redis.HasErrorPrefix(err, "unknown command") { // Redis 6.2 has no functions.
		return nil, fmt.Errorf("the source: %s: FUNCTION LIST: %w", client.Options().Addr, err)
	}
	return list, nil
}
