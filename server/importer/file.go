package importer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"cairn/codec/aof"
	"cairn/codec/rdb"
	"cairn/dump"
	"cairn/server/lifetime"
	"cairn/server/sieve"
)

const importBufferBytes = 256 << 10

// load reads one file: an RDB, commands, or an RDB and then commands.
func (im *importer) load(file importedFile, first, last bool) error {
	before := im.done
	in := bufio.NewReaderSize(meteredReader{im, file, true}, importBufferBytes)
	head, err := in.Peek(len("VALKEY"))
	begins := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	packed := begins(dump.ZstdMagic)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) == 0 && !im.isAOF:
		return errors.New("the file is empty")
	case first && (packed || begins("REDIS") || begins("VALKEY")):
		if err := im.loadRDB(in, im.isAOF || !packed && !file.endsAsRDB()); err != nil {
			return err
		} else if packed && im.isAOF && last { // Commands may follow within the packed data.
			return errors.New("it is part of an AOF, which must be unpacked first")
		} else if packed {
			return nil
		}
		if next, _ := in.Peek(1); len(next) > 0 && !im.isAOF && !beginsCommands(next) {
			im.Store.Log.Warn("ignoring what follows the end of an RDB, as Redis does", "file", file.Name())
			return nil
		}
	case !im.isAOF && !beginsCommands(head):
		return errors.New("at offset 0: it does not begin as an RDB file or an AOF does")
	}
	offset := im.done - before - int64(in.Buffered())
	if _, err := in.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if file.bytes <= offset {
		return errors.New("an AOF must be a regular file that is not growing")
	}
	return im.loadCommands(file, in, offset, last)
}

func beginsCommands(head []byte) bool { return head[0] == '*' || head[0] == '#' }

// endsAsRDB guesses that no commands follow the RDB that a file begins with.
func (f importedFile) endsAsRDB() bool {
	var tail [9]byte // The last opcode and the checksum, which early versions lack.
	if _, err := f.ReadAt(tail[:], f.bytes-int64(len(tail))); err != nil {
		return true
	}
	return slices.Contains([]byte{tail[0], tail[8]}, rdb.OpEnd) && string(tail[7:]) != "\r\n"
}

func (im *importer) loadRDB(in *bufio.Reader, commandsFollow bool) error {
	if commandsFollow { // They may need the keys that have expired.
		im.store.SuspendExpiry()
	}
	loader := dump.Loader{Tell: im.tell, CheckLibrary: sieve.LibraryCheck(), CommandsFollow: commandsFollow, Discard: im.rehearses && !commandsFollow}
	summary, err := loader.Load(in, im.store)
	im.Dropped = summary.Dropped
	if loader.Discard {
		im.Keys = summary.Keys
	}
	im.isAOF = im.isAOF || summary.Aux["aof-preamble"] == "1" || summary.Aux["aof-base"] == "1"
	if summary.ImportsSlots {
		im.Store.Log.Warn("Valkey saved this file while it received slots from another node, so it may have only some of their keys")
	}
	if err == nil && summary.Aux["aof-base"] == "1" && len(im.files) == 1 && filepath.Ext(im.files[0].Name()) == ".rdb" {
		im.Store.Log.Warn("this file is the base of an AOF; later writes would be in the files beside it", "file", im.files[0].Name())
	}
	return err
}

// loadCommands goes through the rest of a file twice, so that a transaction of any
// size is known to be whole before its first command runs.
func (im *importer) loadCommands(file importedFile, in io.Reader, offset int64, last bool) error {
	end, err := aof.Measure(meteredReader{im, io.NewSectionReader(file, offset, file.bytes-offset), false}, offset, file.bytes)
	switch {
	case !errors.Is(err, aof.ErrTruncated):
	case !last:
		err = fmt.Errorf("%w, and is not the AOF's last", err)
	case !im.LoadTruncated:
		err = fmt.Errorf("%w; aof-load-truncated yes would leave that part out", err)
	default:
		im.Store.Log.Warn("the AOF ends within a command or a transaction, which is left out",
			"file", file.Name(), "offset", end, "bytes", file.bytes-end)
		err = nil
	}
	if err != nil {
		return err
	}
	life := lifetime.Begin()
	defer life.Stop()
	defer context.AfterFunc(im.ctx, life.Stop)() // This ends a script.
	runner, err := im.newCommandRunner(life)
	if err != nil {
		return err
	}
	for logged := aof.NewReader(in, offset, end); ; im.Commands++ {
		args, err := logged.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := context.Cause(im.ctx); err != nil {
			return err
		}
		if err := runner.run(args); err != nil {
			return fmt.Errorf("at offset %d: %.80q: %w", logged.Offset(), args[:min(2, len(args))], err)
		}
	}
}

// meteredReader fails once the import has been interrupted.
type meteredReader struct {
	im *importer
	in io.Reader
	// counts says that reading is progress.
	counts bool
}

func (r meteredReader) Read(b []byte) (int, error) {
	if err := context.Cause(r.im.ctx); err != nil {
		return 0, err
	}
	n, err := r.in.Read(b)
	if r.counts {
		r.im.done += int64(n)
	}
	if r.im.Progress != nil {
		r.im.Progress(r.im.done, r.im.total)
	}
	return n, err
}
