package storage

import (
	"cairn/storage/echo"
	"cairn/storage/fault"
)

// savepoint is the state of a transaction before its current step.
type savepoint struct {
	step                     int // 0 until the first Step, when nothing needs saving.
	ops, refs, entries       int
	memberEdits, memberBytes int
	effects                  effectsMark
	echo                     echo.Mark
	intents                  int
	copiedBytes              int
	// firstID is the first id that the step took, or 0. What is numbered from
	// there on is the step's own: nothing committed refers to it.
	firstID uint64
	undo    []undoEntry
	drafts  []Key // The step's drafts.
}

// undoEntry is an entry before a step first changed it.
type undoEntry struct {
	entry  *entry
	state  entryState
	backup []byte // A copy of a private value, which the step edits in place.
}

// Step runs one command of a transaction. If the command fails, its own writes
// are undone and earlier ones stand. When steps nest, the outer one undoes only
// what it wrote after the last inner one.
//
// Keys opened before a step must be opened again within it, and after it.
func (tx *Tx) Step(command func() error) error {
	tx.setSavepoint()
	tx.needWrites()
	err := tx.guard(command)
	if err != nil {
		tx.rollBack()
		tx.stopForDamage(err)
	}
	tx.setSavepoint()
	return err
}

// guard returns a fault in body as its error. A restart passes through.
func (tx *Tx) guard(body func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case relock:
			panic(cause)
		default:
			err = fault.Explain(cause, tx.store.log)
		}
	}()
	return body()
}

// PendingBytes is about how much memory the transaction's writes take.
func (tx *Tx) PendingBytes() int {
	return len(tx.ops) + tx.copiedBytes + tx.large.earlierPageBytes + tx.large.pageBytes
}

func (tx *Tx) setSavepoint() {
	tx.discardDrafts()
	if len(tx.overlay.entries) > keptEntries {
		tx.releaseReads()
	}
	if len(tx.effects.counts)+len(tx.effects.bindings) > searchedEntries {
		tx.foldEffects()
	}
	tx.large.beginStep()
	tx.work.beginStep()
	tx.mark = savepoint{
		step: tx.mark.step + 1, ops: len(tx.ops), refs: tx.refs, entries: len(tx.overlay.entries),
		memberEdits: len(tx.loose.edits), memberBytes: tx.loose.bytes,
		effects: tx.effects.mark(), echo: tx.echo.Mark(), intents: len(tx.large.intents), copiedBytes: tx.copiedBytes,
		undo: tx.mark.undo[:0], drafts: tx.mark.drafts[:0],
	}
}

// releaseReads forgets what the last step only read. An entry keeps its record in
// memory after the cache has evicted it, and a script may read any number.
func (tx *Tx) releaseReads() {
	for _, event := range tx.effects.events[tx.mark.effects.events:] {
		if !event.root.written {
			return
		}
	}
	tx.effects.replaced = nil
	tx.overlay.keepWritten(tx.mark.entries)
}

func (tx *Tx) saveForUndo(e *entry) {
	mark := &tx.mark
	if e.step == mark.step {
		return
	}
	e.step = mark.step
	var backup []byte
	if n := len(mark.undo); n < cap(mark.undo) {
		backup = recycle(mark.undo[:n+1][n].backup)
	}
	if e.owned {
		backup = append(backup, e.value...)
	}
	mark.undo = append(mark.undo, undoEntry{e, e.entryState, backup})
}

func (tx *Tx) rollBack() {
	mark := &tx.mark
	for _, u := range mark.undo {
		e := u.entry
		e.entryState = u.state
		if e.owned {
			e.buffer = append(e.buffer[:0], u.backup...)
			e.value = e.buffer
		}
	}
	tx.overlay.truncate(mark.entries)
	tx.loose.truncate(mark.memberEdits)
	tx.effects.truncate(mark.effects)
	tx.echo.Truncate(mark.echo)
	tx.releaseIntents(mark.intents)
	tx.ops, tx.refs, tx.copiedBytes, mark.drafts = tx.ops[:mark.ops], mark.refs, mark.copiedBytes, mark.drafts[:0]
}
