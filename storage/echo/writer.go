// Package echo says what transactions did in Redis's own commands, for a Redis that is a replica.
// Those commands give the same data whenever they run: they leave nothing to chance, a clock or a script.
//
// A [Writer] collects the commands of one transaction. A [Backlog] keeps those of all that have committed, in order.
package echo

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"cairn/safefile"
)

const (
	// maxHeldBytes of a transaction's commands stay in memory. The rest goes to a file.
	maxHeldBytes = 256 << 10
	// A command is cut after so many items, or once they take so many bytes.
	maxItems, maxItemBytes = 1024, 64 << 10
)

// Writer collects the commands of one transaction. A command is Begin, its arguments, and End.
//
// Most of the time nobody listens, and the writer is nil. Begin and all that may follow it then do nothing.
type Writer struct {
	// Dir takes the commands that do not fit in memory.
	Dir string

	state     Mark
	buffer    []byte // What follows the part in the file.
	file      *os.File
	fileBytes int64
	err       error

	// The command that has begun.
	db    int
	args  [][]byte
	text  []byte // The arguments that were copied.
	fixed int    // How many arguments come before the items, or 0 if there are none.
}

// Mark is a place between two commands.
type Mark struct {
	bytes           int64
	commands        int
	firstDB, lastDB int
	// unfit says which audiences cannot run one of the commands.
	unfit [audiences]bool
}

// Mark returns the place after the commands so far.
func (w *Writer) Mark() Mark {
	w.state.bytes = w.fileBytes + int64(len(w.buffer))
	return w.state
}

// Truncate takes back the commands since a mark.
func (w *Writer) Truncate(m Mark) {
	w.state, w.fileBytes = m, min(w.fileBytes, m.bytes)
	w.buffer = w.buffer[:m.bytes-w.fileBytes]
}

// IsEmpty reports whether there is no command.
func (w *Writer) IsEmpty() bool { return w.state.commands == 0 }

// Reset takes back all commands.
func (w *Writer) Reset() {
	if w.IsEmpty() && w.file == nil && w.err == nil {
		return
	}
	if w.file != nil {
		_ = w.file.Close() // Nothing in it is wanted.
	}
	w.state, w.buffer, w.file, w.fileBytes, w.err = Mark{}, w.buffer[:0], nil, 0, nil
}

// Command writes a whole command.
func (w *Writer) Command(db int, args [][]byte) {
	if w == nil {
		return
	}
	w.open(db, len(args))
	for _, arg := range args {
		w.bulk(arg)
	}
}

// Begin begins a command on a database, with its name.
func (w *Writer) Begin(db int, name string) *Writer {
	if w == nil {
		return nil
	}
	w.db, w.args, w.text, w.fixed = db, w.args[:0], w.text[:0], 0
	return w.Word(name)
}

// Arg adds arguments, which must stay as they are until End.
func (w *Writer) Arg(args ...[]byte) *Writer {
	if w != nil {
		w.args = append(w.args, args...)
	}
	return w
}

// Word adds an argument that is text.
func (w *Writer) Word(word string) *Writer {
	if w != nil {
		w.keep(append(w.text, word...))
	}
	return w
}

// Int adds an argument that is a number.
func (w *Writer) Int(n int64) *Writer {
	if w != nil {
		w.keep(strconv.AppendInt(w.text, n, 10))
	}
	return w
}

// Copy adds an argument that need not last.
func (w *Writer) Copy(arg []byte) *Writer {
	if w != nil {
		w.keep(append(w.text, arg...))
	}
	return w
}

func (w *Writer) keep(text []byte) { w.args, w.text = append(w.args, text[len(w.text):]), text }

// Item is Copy for one of the many arguments that end a command such as SREM. If they
// grow too many, the command is written, and begun again with the arguments before them.
func (w *Writer) Item(item []byte) {
	if w == nil {
		return
	}
	w.fixed = cmp.Or(w.fixed, len(w.args))
	if len(w.args)-w.fixed == maxItems || len(w.args) > w.fixed && len(w.text) > maxItemBytes {
		w.Command(w.db, w.args)
		w.args, w.text = w.args[:w.fixed], nil // The arguments that stay point into the old text.
	}
	w.Copy(item)
}

// End writes the command that has begun.
func (w *Writer) End() {
	if w == nil {
		return
	}
	w.Command(w.db, w.args)
	clear(w.args)
	if cap(w.text) > maxItemBytes || cap(w.args) > 2*maxItems {
		w.args, w.text = nil, nil
	}
}

// EndWithLong is End for a command with one more argument, which is too long for memory, and the words after that.
// It calls write twice, the first time to learn the length. Both times must give the same bytes.
func (w *Writer) EndWithLong(write func(io.Writer) error, after ...[]byte) {
	var length counter
	w.fail(write(&length))
	w.open(w.db, len(w.args)+1+len(after))
	for _, arg := range w.args {
		w.bulk(arg)
	}
	w.beginBulk(int64(length))
	w.fail(write(w))
	w.buffer = append(w.buffer, "\r\n"...)
	for _, arg := range after {
		w.bulk(arg)
	}
}

type counter int64

func (c *counter) Write(b []byte) (int, error) {
	*c += counter(len(b))
	return len(b), nil
}

// Deletion names the command that deletes a key. A replica frees the value of an unlinked one in the background.
func Deletion(unlinks bool) string {
	if unlinks {
		return "UNLINK"
	}
	return "DEL"
}

// NeedRedis says that Valkey cannot run some command of the transaction.
func (w *Writer) NeedRedis() {
	if w != nil {
		w.state.unfit[Valkey] = true
	}
}

// NeedCairn says that neither Redis nor Valkey can.
func (w *Writer) NeedCairn() {
	if w != nil {
		w.state.unfit[Redis], w.state.unfit[Valkey] = true, true
	}
}

func (w *Writer) open(db, args int) {
	if s := &w.state; s.commands == 0 {
		s.firstDB = db
	} else if s.lastDB != db {
		w.buffer = appendSelect(w.buffer, db)
	}
	w.state.lastDB = db
	w.state.commands++
	w.buffer = redcon.AppendArray(w.buffer, args)
}

func appendSelect(dst []byte, db int) []byte { return appendWords(dst, "SELECT", strconv.Itoa(db)) }

func appendWords(dst []byte, words ...string) []byte {
	dst = redcon.AppendArray(dst, len(words))
	for _, word := range words {
		dst = redcon.AppendBulkString(dst, word)
	}
	return dst
}

func (w *Writer) beginBulk(length int64) {
	w.buffer = append(strconv.AppendInt(append(w.buffer, '$'), length, 10), "\r\n"...)
}

func (w *Writer) bulk(arg []byte) {
	if len(w.buffer)+len(arg) < maxHeldBytes {
		w.buffer = redcon.AppendBulk(w.buffer, arg)
		return
	}
	w.beginBulk(int64(len(arg)))
	_, _ = w.Write(arg) // The writer keeps the error.
	w.buffer = append(w.buffer, "\r\n"...)
}

// Write adds to the argument that EndWithLong is writing.
func (w *Writer) Write(b []byte) (int, error) {
	for part := range slices.Chunk(b, maxHeldBytes) {
		if len(w.buffer)+len(part) > maxHeldBytes {
			w.spill()
		}
		w.buffer = append(w.buffer, part...)
	}
	return len(b), w.err
}

func (w *Writer) spill() {
	if w.file == nil && w.err == nil {
		w.file, w.err = safefile.Nameless(w.Dir)
	}
	if w.err == nil {
		_, w.err = w.file.WriteAt(w.buffer, w.fileBytes)
	}
	w.fileBytes, w.buffer = w.fileBytes+int64(len(w.buffer)), w.buffer[:0]
}

// fail keeps an error for the backlog, which then ends. The transaction itself goes on.
func (w *Writer) fail(err error) { w.err = cmp.Or(w.err, err) }
