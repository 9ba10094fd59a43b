package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"

	"cairn/storage/fault"
	"cairn/storage/format"
)

func (k Key) text() string { return string(k.Bytes().Slice(0, k.Bytes().Len())) }

func (k Key) number() int {
	n, _ := strconv.Atoi(k.text())
	return n
}

func (k Key) setText(text string) { k.SetBytes(typeBytes, []byte(text), 0) }

// Transfers between undeclared keys meet in every order, so they restart and escalate.
func TestUndeclaredKeysAreIsolated(t *testing.T) {
	const accounts, writers, transfers = 5, 4, 500
	f := newFixture(t)
	account := func(tx *Tx, i int) Key { return tx.Key(fmt.Append(nil, "account", i%accounts)) }
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			tx := f.NewTx()
			for i := range transfers {
				sum := 0
				err := tx.Run(Write, 0, nil, func() error {
					from, to := account(tx, i), account(tx, i*w+1)
					from.setText(strconv.Itoa(from.number() - i))
					to.setText(strconv.Itoa(to.number() + i))
					return nil
				})
				err = errors.Join(err, tx.Run(Read, 0, nil, func() error {
					sum = 0
					for a := range accounts {
						sum += account(tx, a+w).number()
					}
					return nil
				}))
				if err != nil || sum != 0 {
					t.Errorf("the accounts sum to %d, with error %v", sum, err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestAReaderWaitsForTheWriteThatItSaw(t *testing.T) {
	f := newFixture(t)
	for name, write := range map[string]func(*Tx){
		"set":    func(tx *Tx) { tx.Key([]byte("k")).setText("v") },
		"delete": func(tx *Tx) { tx.Key([]byte("k")).Delete() },
		"flush":  func(tx *Tx) { tx.Flush(0) },
	} {
		for what, read := range map[string]func(*Tx){
			"key":   func(tx *Tx) { tx.Key([]byte("k")) },
			"count": func(tx *Tx) { tx.Count(0) },
		} {
			f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("old") })
			f.write(write)
			wrote := f.tx.TakePosition()
			if f.read(read); f.tx.TakePosition() < wrote {
				t.Errorf("a read of the %s does not depend on the %s before it", what, name)
			}
		}
	}
}

func TestAPanicCostsOnlyItsTransaction(t *testing.T) {
	f := newFixture(t)
	f.log = slog.New(slog.DiscardHandler)
	err := f.tx.Run(Write, 0, [][]byte{[]byte("k")}, func() error {
		f.tx.Key([]byte("k")).setText("v")
		panic("a bug")
	})
	if !errors.Is(err, fault.ErrInternal) {
		t.Fatalf("got %v", err)
	}
	f.write(func(tx *Tx) {
		if tx.Key([]byte("k")).Exists() {
			t.Error("the write survived")
		}
	})
}

func TestATransactionSeesItsOwnKeySpace(t *testing.T) {
	f := newFixture(t)
	f.write(func(tx *Tx) {
		tx.Key([]byte("a")).setText("v")
		tx.Key([]byte("b")).setText("v")
	})
	f.write(func(tx *Tx) {
		tx.Key([]byte("a")).Delete()
		tx.Key([]byte("c")).setText("v")
		tx.Swap(0, 1)
		tx.Key([]byte("d")).setText("v")
		tx.Select(1)
		var names string
		tx.Keys(nil, func(name []byte, _ format.Type) { names += string(name) })
		tx.Scan(nil, nil, 10, func(name []byte, _ format.Type) { names += string(name) })
		if names != "bcbc" || tx.Count(1).Keys != 2 || tx.Count(0).Keys != 1 {
			t.Errorf("saw keys %q, and counts %v and %v", names, tx.Count(0), tx.Count(1))
		}
	})
	f.crash()
}

func TestCommitsCarryTheirEventsAndMessages(t *testing.T) {
	f := newFixture(t)
	var heard []string
	f.onCommit = func(c Commit) {
		for _, e := range c.Events {
			heard = append(heard, fmt.Sprintf("%s %s", e.Name, e.Key()))
		}
		for _, m := range c.Messages {
			heard = append(heard, string(m.Payload))
		}
	}
	f.write(func(tx *Tx) {
		tx.SetEvent("set")
		tx.Key([]byte("k")).setText("v")
		tx.Key([]byte("k")).SetDeadline(tx.Now() + 1)
		tx.Publish(Message{Channel: []byte("c"), Payload: []byte("kept")})
		_ = tx.Step(func() error {
			tx.Key([]byte("k")).Delete()
			tx.Publish(Message{Channel: []byte("c"), Payload: []byte("undone")})
			return errors.New("failed")
		})
	})
	f.clock.Add(2)
	f.read(func(tx *Tx) { tx.Key([]byte("k")) })
	if got, want := fmt.Sprint(heard), "[new k set k expire k kept expired k]"; got != want {
		t.Errorf("heard %s, want %s", got, want)
	}
	f.crash()
}

func TestOnlyAnUncleanStartBeginsAHistory(t *testing.T) {
	f := newFixture(t)
	f.close()
	f.open()
	if histories := f.Histories(); len(histories) != 1 {
		t.Fatalf("after a clean restart: %v", histories)
	}
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("v") })
	end := f.end()
	f.crash()
	f.close()
	f.open()
	if f.end() != end {
		t.Fatal("a start wrote to the log")
	}
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("w") })
	if histories := f.Histories(); len(histories) != 2 || histories[1].Start != end || histories[1].ID == histories[0].ID {
		t.Fatalf("after a crash at %d: %v", end, histories)
	}
}
