package transport

import "sync"

// sender finishes the turns whose replies wait for the log or for replicas. They come in about the order
// of their positions, so one goroutine can wait for each in turn.
type sender struct {
	leadLog func()
	mu      sync.Mutex
	waiting []*polled
	running bool
}

func (d *sender) add(s *polled) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting = append(d.waiting, s)
	if !d.running {
		d.running = true
		go d.run()
	}
}

func (d *sender) run() {
	for batch := []*polled(nil); ; {
		d.mu.Lock()
		batch, d.waiting = d.waiting, batch[:0]
		d.running = len(batch) > 0
		d.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		d.leadLog()
		for _, s := range batch {
			s.finishTurn()
		}
		clear(batch)
	}
}
