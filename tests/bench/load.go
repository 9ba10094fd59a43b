package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/tests/harness"
)

// runLimit ends a step that has stalled.
const runLimit = 5 * time.Minute

// step is a number of operations, spread over connections.
type step struct {
	name      string // Empty for a step that only loads data.
	operation string // A template.
	// The defaults are those of the flags.
	operations, connections, pipeline int
	// beside are more clients, which must finish too.
	beside *step
	// listens makes each connection send the operation once, and then read one
	// message for each operation.
	listens bool
}

// outcome is what a step measured.
type outcome struct {
	operations int
	elapsed    time.Duration
	p99        time.Duration // Of a pipeline's round trip.
	cpu        time.Duration // The server's.
}

func (o outcome) rate() float64 { return float64(o.operations) / o.elapsed.Seconds() }

// crew is the connections of one step.
type crew struct {
	step
	template *template
	conns    []*harness.Conn
	next     atomic.Int64

	mu         sync.Mutex
	roundTrips []time.Duration
	err        error
}

func (s step) run(address string, defaults step) (outcome, error) {
	var crews []*crew
	defer func() {
		for _, c := range crews {
			c.close()
		}
	}()
	for part := &s; part != nil; part = part.beside {
		c := &crew{step: part.withDefaults(defaults), template: parseTemplate(part.operation)}
		crews, defaults.operations = append(crews, c), c.operations
		if err := c.connect(address); err != nil {
			return outcome{}, err
		}
	}
	start := time.Now()
	var running sync.WaitGroup
	for _, c := range crews {
		for i, conn := range c.conns {
			running.Go(func() { c.work(conn, uint64(i)) })
		}
	}
	running.Wait()
	o, trips := outcome{operations: crews[0].operations, elapsed: time.Since(start)}, crews[0].roundTrips
	for _, c := range crews {
		if c.err != nil {
			return o, fmt.Errorf("%s: %w", c.operation, c.err)
		}
	}
	slices.Sort(trips)
	o.p99 = trips[len(trips)*99/100]
	return o, nil
}

func (s step) withDefaults(defaults step) step {
	s.operations = cmp.Or(s.operations, defaults.operations)
	s.connections = cmp.Or(s.connections, defaults.connections)
	s.pipeline = cmp.Or(s.pipeline, defaults.pipeline)
	return s
}

func (c *crew) connect(address string) error {
	for range c.connections {
		conn, err := harness.Dial(address)
		if err != nil {
			return err
		}
		c.conns = append(c.conns, conn)
		if c.listens {
			if _, err = conn.Write(c.template.wire); err == nil {
				_, err = conn.Receive()
			}
		}
		if err = cmp.Or(err, conn.SetDeadline(time.Now().Add(runLimit))); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) close() {
	for _, conn := range c.conns {
		_ = conn.Close() // The figures are in.
	}
}

func (c *crew) work(conn *harness.Conn, seed uint64) {
	in := bufio.NewReaderSize(conn, 64<<10)
	var trips []time.Duration
	var err error
	if c.listens {
		err = skipReplies(in, c.operations)
	} else {
		trips, err = c.send(conn, in, rand.New(rand.NewPCG(seed, uint64(len(c.operation)))))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.roundTrips, c.err = append(c.roundTrips, trips...), cmp.Or(c.err, err)
}

func (c *crew) send(conn *harness.Conn, in *bufio.Reader, rng *rand.Rand) (trips []time.Duration, err error) {
	var request []byte
	for err == nil {
		first := int(c.next.Add(int64(c.pipeline))) - c.pipeline
		count := min(c.pipeline, c.operations-first)
		if count <= 0 {
			break
		}
		request = request[:0]
		for i := range count {
			request = c.template.appendOperation(request, uint64(first+i), rng)
		}
		start := time.Now()
		if _, err = conn.Write(request); err == nil {
			err = skipReplies(in, count*c.template.commands)
		}
		trips = append(trips, time.Since(start))
	}
	return trips, err
}

// skipReplies reads RESP2 replies as cheaply as it can, since it shares the
// machine with the server. It fails on an error at any depth.
func skipReplies(in *bufio.Reader, count int) error {
	for ; count > 0; count-- {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		kind := line[0]
		if kind == '-' {
			return errors.New(string(line[1 : len(line)-2]))
		}
		if kind != '$' && kind != '*' || line[1] == '-' {
			continue
		}
		length := 0
		for _, digit := range line[1 : len(line)-2] {
			length = 10*length + int(digit-'0')
		}
		if kind == '*' {
			count += length
		} else if _, err := in.Discard(length + 2); err != nil {
			return err
		}
	}
	return nil
}
