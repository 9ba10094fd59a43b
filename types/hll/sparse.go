package hll

// hllRun is neighbouring registers of one rank. A sparse value writes it, with
// rank and length less one, in one of three ways:
//
//	00llllll           rank 0
//	01llllll llllllll  rank 0
//	1rrrrrll
type hllRun struct {
	rank   byte
	length int
}

const (
	hllRankedRun, hllLongRun = 0x80, 0x40
	hllMaxRunRank            = 32
	hllMaxRankedLength       = 4
	hllMaxShortLength        = 64
	// hllJoinSteps is how far Redis looks for runs to join after a change.
	hllJoinSteps = 5
)

// readHLLRun returns the first run of b, and its size. That is more than b
// has if the run is cut short.
func readHLLRun(b []byte) (run hllRun, size int) {
	code := b[0]
	switch {
	case code >= hllRankedRun:
		return hllRun{code>>2&31 + 1, int(code&3) + 1}, 1
	case code < hllLongRun:
		return hllRun{0, int(code) + 1}, 1
	}
	run.length = int(code-hllLongRun)<<8 + 1
	if len(b) > 1 {
		run.length += int(b[1])
	}
	return run, 2
}

// append writes nothing for an empty run.
func (r hllRun) append(dst []byte) []byte {
	switch n := r.length - 1; {
	case r.length == 0:
		return dst
	case r.rank > 0:
		return append(dst, hllRankedRun|(r.rank-1)<<2|byte(n))
	case r.length <= hllMaxShortLength:
		return append(dst, byte(n))
	default:
		return append(dst, hllLongRun|byte(n>>8), byte(n))
	}
}

// eachRun visits runs with their first registers. It fails unless they cover the registers exactly.
func (v hllValue) eachRun(visit func(first int, run hllRun)) error {
	first := 0
	for at := hllHeaderBytes; at < len(v); {
		run, size := readHLLRun(v[at:])
		if first+run.length > hllRegisters || at+size > len(v) {
			return errCorruptHLL
		}
		visit(first, run)
		at, first = at+size, first+run.length
	}
	if first < hllRegisters {
		return errCorruptHLL
	}
	return nil
}

// raiseSparse splits the register's run. It reports false if the value has to
// turn dense, or is too damaged to edit.
func (v hllValue) raiseSparse(room *hllEditRoom, register int, rank byte, maxBytes int) (edit hllEdit, ok bool) {
	if rank > hllMaxRunRank || len(v) > hllMaxBytes {
		return edit, false
	}
	var run hllRun
	var size int
	previous, at, before := hllHeaderBytes, hllHeaderBytes, register
	for ; ; previous, at, before = at, at+size, before-run.length {
		if at >= len(v) {
			return edit, false
		}
		run, size = readHLLRun(v[at:])
		if before < run.length {
			break
		}
	}
	next := at + size
	if run.rank >= rank || next > len(v) {
		return edit, next <= len(v)
	}
	// The edit spans the previous run, and as much after as joining may reach.
	window := append(room[:0], v[previous:at]...)
	window = hllRun{run.rank, before}.append(window)
	window = hllRun{rank, 1}.append(window)
	window = hllRun{run.rank, run.length - before - 1}.append(window)
	if growth := len(window) - (next - previous); growth > 0 && len(v)+growth > maxBytes {
		return edit, false
	}
	end := min(len(v), next+2*hllJoinSteps)
	return hllEdit{previous, end - previous, joinHLLRuns(append(window, v[next:end]...))}, true
}

// joinHLLRuns joins runs of one rank near the start of b, in place.
func joinHLLRuns(b []byte) []byte {
	for at, step := 0, 0; step < hllJoinSteps && at+1 < len(b); step++ {
		run, size := readHLLRun(b[at:])
		next, _ := readHLLRun(b[at+1:])
		run.length += next.length
		if run.rank > 0 && run.rank == next.rank && run.length <= hllMaxRankedLength {
			b = append(run.append(b[:at]), b[at+2:]...)
		} else {
			at += size
		}
	}
	return b
}
