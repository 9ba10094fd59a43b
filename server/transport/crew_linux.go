package transport

import "sync/atomic"

// maxIdleHands bounds the goroutines that a crew keeps.
const maxIdleHands = 128

// crew takes the turns that a loop gives away. It keeps its goroutines, since a new one would first have to grow its stack.
type crew struct {
	turns chan *polled // Without a buffer, so that a turn never waits for a hand.
	idle  atomic.Int32
}

func (c *crew) give(s *polled) {
	select {
	case c.turns <- s:
	default:
		go c.work(s)
	}
}

func (c *crew) work(s *polled) {
	for s != nil {
		s.takeWholeTurn()
		s = nil
		if c.idle.Add(1) <= maxIdleHands {
			s = <-c.turns
		}
		c.idle.Add(-1)
	}
}

// dismiss follows the last give.
func (c *crew) dismiss() { close(c.turns) }
