package backup

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

// inMemory is a Destination that can be copied at a stroke, while a backup writes to it.
type inMemory struct {
	mu      sync.Mutex
	objects map[string][]byte
}

func (m *inMemory) String() string { return "memory" }

func (m *inMemory) clone() *inMemory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &inMemory{objects: maps.Clone(m.objects)}
}

func (m *inMemory) Create(ctx context.Context, name string, content []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.objects[name]; exists {
		return fs.ErrExist
	}
	m.objects[name] = content
	return ctx.Err()
}

func (m *inMemory) Read(ctx context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if content, exists := m.objects[name]; exists {
		return content, ctx.Err()
	}
	return nil, fs.ErrNotExist
}

func (m *inMemory) List(_ context.Context, folder string) ([]string, error) {
	names := slices.Sorted(maps.Keys(m.clone().objects))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder+"/") }), nil
}

func (m *inMemory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}
