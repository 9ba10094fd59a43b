package backup

import (
	"context"
	"io/fs"
	"maps"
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

func (m *inMemory) List(_ context.Context, folder string) (Listing, error) {
	listing := Listing{}
	for name, content := range m.clone().objects {
		if strings.HasPrefix(name, folder+"/") {
			listing[name] = int64(len(content))
		}
	}
	return listing, nil
}

func (m *inMemory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}
