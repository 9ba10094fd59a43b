package compare

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"cairn/remote"
)

// listLibraries returns a task for each library of functions that any primary has.
func (c *comparison) listLibraries(ctx context.Context) (tasks []task) {
	names := map[string]bool{}
	for _, side := range c.sides {
		for _, shard := range side.lastTopology().Shards {
			libraries, err := side.libraries(ctx, shard.Primary, redis.FunctionListQuery{})
			if err != nil {
				c.report.add(Finding{NotCompared, "functions", err.Error()})
				return nil
			}
			for _, library := range libraries {
				names[library.Name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		tasks = append(tasks, task{name, library})
	}
	return tasks
}

func (s *side) libraries(ctx context.Context, primary remote.Server, query redis.FunctionListQuery) ([]redis.Library, error) {
	libraries, err := s.client(primary).FunctionList(ctx, query).Result()
	// Functions came in the same version as PEXPIRETIME. A later server that lacks the command hides it.
	if err != nil && (s.tellsDeadlines || !isUnknownCommand(err)) {
		return nil, fmt.Errorf("%s: FUNCTION LIST: %w", primary, err)
	}
	return libraries, nil
}

func (c *comparison) compareLibrary(ctx context.Context, name string) (err error) {
	var code [2]string
	for i, side := range c.sides {
		if code[i], err = side.libraryCode(ctx, name); err != nil {
			return err
		}
	}
	switch a, b := code[sideA], code[sideB]; {
	case a == b:
		return nil
	case b == "":
		return onlyIn(sideA, "this library")
	case a == "":
		return onlyIn(sideB, "this library")
	default:
		return differsFrom("code", 0, a, b)
	}
}

// libraryCode returns "" for a library that is missing. In a cluster, every primary with slots must have the same.
func (s *side) libraryCode(ctx context.Context, name string) (code string, err error) {
	shards := s.lastTopology().Shards
	for i, shard := range shards {
		if len(shard.Slots) == 0 {
			break
		}
		libraries, err := s.libraries(ctx, shard.Primary, redis.FunctionListQuery{LibraryNamePattern: name, WithCode: true})
		if err != nil {
			return "", err
		}
		own := ""
		for _, library := range libraries {
			if library.Name == name { // The pattern ignores case.
				own = library.Code
			}
		}
		if i > 0 && own != code {
			return "", difference(fmt.Sprintf("within %s, it is not the same on %s and %s", s.id, shards[0].Primary, shard.Primary))
		}
		code = own
	}
	return code, nil
}
