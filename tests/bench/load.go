package main

import (
	"bufio"
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/tests/harness"
)

// These end a step that has stalled.
const (
	countedLimit = 30 * time.Minute
	timedGrace   = 10 // Times the duration of all the step's turns, and five seconds.
)

const endless = math.MaxInt // Operations.

// refusal is a reply that a step must not get. The server is still sound.
type refusal string

func (r refusal) Error() string { return string(r) }

const errNothingFound refusal = "a read found nothing"

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

// crew is the connections of one step.
type crew struct {
	step
	template *template
	workers  []worker
	seed     uint64
	start    time.Time
	next     atomic.Int64
	stopped  atomic.Bool
	sent     atomic.Int64 // Bytes.

	mu         sync.Mutex
	done       int
	roundTrips []time.Duration
	err        error
}

// worker is a connection and all that it needs, which is made before the clock starts.
type worker struct {
	conn  *harness.Conn
	in    *bufio.Reader
	rng   *rand.Rand
	trips []time.Duration // Empty, with room for the round trips that are expected.
}

// load sends a step's operations, until they or its time run out, or stop closes.
func (n *node) load(s step, stop <-chan struct{}) (outcome, error) {
	var crews []*crew
	defer func() {
		for _, c := range crews {
			c.close()
			n.sent.Add(c.sent.Load())
		}
	}()
	defaults := n.bench.defaults
	for part := &s; part != nil; part = part.beside {
		n.crews.Add(1) // No step repeats another's random numbers, and every server gets the same.
		c := &crew{step: part.withDefaults(defaults), template: parseTemplate(part.operation), seed: n.crews.Load()}
		crews, defaults.operations = append(crews, c), c.operations
		if err := c.connect(n); err != nil {
			return outcome{}, err
		}
	}
	var running sync.WaitGroup
	cpuBefore := n.cpuTime()
	for _, c := range crews {
		c.start = time.Now()
		for _, w := range c.workers {
			running.Go(func() { c.work(w) })
		}
	}
	first := crews[0]
	if stop != nil {
		<-stop
		first.stopped.Store(true)
	}
	running.Wait()
	elapsed := time.Since(first.start)
	for _, c := range crews {
		if c.err != nil {
			return outcome{}, c.err
		}
	}
	if len(first.roundTrips) == 0 {
		return outcome{}, refusal("no operation was sent")
	}
	o := asRate(first.done, elapsed, first.roundTrips)
	o.cpu, o.next = n.cpuTime()-cpuBefore, s.from+first.done
	return o, nil
}

func asRate(operations int, elapsed time.Duration, trips []time.Duration) outcome {
	slices.Sort(trips)
	return outcome{figure: float64(operations) / elapsed.Seconds(), unit: perSecond,
		operations: operations, p99: trips[len(trips)*99/100], longest: trips[len(trips)-1]}
}

// loadMeanwhile sends a step's operations until stop is called.
func (n *node) loadMeanwhile(s step) (stop func() (outcome, error)) {
	var o outcome
	var err error
	var running sync.WaitGroup
	stopping := make(chan struct{})
	s.operations, s.duration = endless, 0
	running.Go(func() { o, err = n.load(s, stopping) })
	return func() (outcome, error) {
		close(stopping)
		running.Wait()
		return o, err
	}
}

func (s step) withDefaults(defaults step) step {
	if s.duration > 0 {
		defaults.operations = endless
	}
	s.operations = cmp.Or(s.operations, defaults.operations)
	s.connections = cmp.Or(s.connections, defaults.connections)
	s.pipeline = cmp.Or(s.pipeline, defaults.pipeline)
	return s
}

func (c *crew) connect(n *node) error {
	limit := countedLimit
	if c.duration > 0 {
		limit = timedGrace*c.duration*time.Duration(max(1, n.bench.turns)) + 5*time.Second
	}
	const mostTrips = 4096
	trips := min(mostTrips, c.operations/(c.connections*c.pipeline)) * 2
	for i := range uint64(c.connections) {
		conn, err := n.dialForLoad()
		if err != nil {
			return err
		}
		c.workers = append(c.workers, worker{conn: conn, in: bufio.NewReaderSize(conn, 64<<10),
			rng: rand.New(rand.NewPCG(i*0x9e3779b97f4a7c15, c.seed)), trips: make([]time.Duration, 0, trips)})
		if c.listens {
			if _, err = conn.Write(c.template.wire); err == nil {
				_, err = conn.Receive()
			}
		}
		if err = cmp.Or(err, conn.SetDeadline(time.Now().Add(limit))); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) close() {
	for _, w := range c.workers {
		_ = w.conn.Close() // The figures are in.
	}
}

func (c *crew) work(w worker) {
	var trips []time.Duration
	var done int
	var err error
	if c.listens {
		err = skipReplies(w.in, c.operations, false)
	} else {
		trips, done, err = c.send(w)
	}
	if err != nil {
		c.stopped.Store(true)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.roundTrips, c.done, c.err = append(c.roundTrips, trips...), c.done+done, cmp.Or(c.err, err)
}

func (c *crew) send(w worker) (trips []time.Duration, done int, err error) {
	trips = w.trips
	var request []byte
	for err == nil && (done == 0 || !c.stopped.Load()) {
		first := int(c.next.Add(int64(c.pipeline))) - c.pipeline
		count := min(c.pipeline, c.operations-first)
		if count <= 0 {
			break
		}
		request = request[:0]
		for i := range count {
			request = c.template.appendOperation(request, uint64(c.from+first+i), w.rng)
		}
		start := c.awaitTurn(first)
		if _, err = w.conn.Write(request); err == nil {
			err = c.receive(w.in, count)
		}
		c.sent.Add(int64(len(request)))
		end := time.Now()
		trips, done = append(trips, end.Sub(start)), done+count
		if c.duration > 0 && end.Sub(c.start) >= c.duration {
			break
		}
	}
	return trips, done, err
}

// receive reads the replies to a number of operations.
func (c *crew) receive(in *bufio.Reader, operations int) error {
	if !c.affirms {
		return skipReplies(in, operations*c.template.commands, c.hits)
	}
	for range operations {
		if start, _ := in.Peek(2); string(start) == ":0" { // An error comes again below.
			return errNothingFound
		}
		if err := skipReplies(in, c.template.commands, c.hits); err != nil {
			return err
		}
	}
	return nil
}

// awaitTurn returns the time from which an operation's wait counts. In a paced
// step that is when it was due, even if every connection was busy then.
func (c *crew) awaitTurn(number int) time.Time {
	if c.pace > 0 {
		due := c.start.Add(time.Duration(float64(number) / c.pace * float64(time.Second)))
		if time.Until(due) < 0 {
			return due
		}
		time.Sleep(time.Until(due))
	}
	time.Sleep(c.pause)
	return time.Now()
}

// skipReplies reads RESP2 replies as cheaply as it can, since it shares the
// machine with the server. It fails on an error at any depth and, if hits are
// required, on a null or an empty reply.
func skipReplies(in *bufio.Reader, count int, hits bool) error {
	for ; count > 0; count-- {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		kind := line[0]
		if kind == '-' {
			return refusal(line[1 : len(line)-2])
		}
		if kind != '$' && kind != '*' {
			continue
		}
		if hits && (line[1] == '-' || line[1] == '0') {
			return errNothingFound
		}
		if line[1] == '-' {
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
