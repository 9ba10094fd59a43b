package storage

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/oplog"
)

// A start spends most of its time reading what the log's edits apply to. Edits must be
// applied in order, but those reads need not be. So it takes the log in batches, and
// has several goroutines bring what a batch will edit into the cache.

const (
	maxBatchRecords, maxBatchBytes = 1024, 1 << 20
	// preloaders outnumber most machines' cores, so that a cold disk has several reads to work on.
	preloaders = 16
	// maxPreloadedBytes leaves large blocks to the replay, which holds one at a time.
	maxPreloadedBytes = 64 << 10
)

// replayBatch holds log records that are read and not yet applied.
type replayBatch struct {
	replayer  replayer
	afterEach func() error
	records   []loggedRecord
	bytes     int
	// err is that of a batch that filled. The log's reader would blame it on the segment that it has reached since.
	err error
}

type loggedRecord struct {
	bytes []byte
	end   Position
}

// add takes a record that is valid only during the call.
func (b *replayBatch) add(record []byte, end Position) error {
	b.bytes += len(record)
	if b.bytes < maxBatchBytes && len(b.records) < maxBatchRecords {
		b.records = append(b.records, loggedRecord{bytes.Clone(record), end})
		return nil
	}
	b.records = append(b.records, loggedRecord{record, end})
	b.err = b.apply()
	return b.err
}

// apply redoes the records, and empties the batch even if one fails.
func (b *replayBatch) apply() error {
	records := b.records
	b.records, b.bytes = nil, 0
	s := b.replayer.tx.store
	_ = fault.Guard(s.log, func() error { // The replay reports a record that cannot be decoded, after those before it.
		s.preload(editedKeys(records))
		return nil
	})
	for _, r := range records {
		if err := b.replayer.apply(r.bytes, r.end); err != nil {
			return err
		}
		if err := b.afterEach(); err != nil {
			return err
		}
	}
	return nil
}

// editedKeys returns keys whose values from before the records are needed to apply them.
func editedKeys(records []loggedRecord) (keys [][]byte) {
	var reader oplog.Reader
	isKnown := map[uint64]bool{}
	meet := func(index int, isRead bool) {
		key := reader.Keys()[index]
		if hash := cache.Hash(key); !isKnown[hash] {
			if isKnown[hash] = true; isRead && len(keys) < 2*maxBatchRecords {
				keys = append(keys, bytes.Clone(key))
			}
		}
	}
	for _, r := range records {
		reader.Reset(r.bytes)
		for op := reader.Next(); op != nil; op = reader.Next() {
			switch op.Code {
			case oplog.Splice, oplog.SpliceNode:
				meet(op.Target, true)
			case oplog.Put, oplog.Delete, oplog.Create, oplog.Move:
				meet(op.Target, false)
			default:
			}
		}
	}
	return keys
}

// preload reads records into the cache. Nothing may be written meanwhile.
func (s *Store) preload(keys [][]byte) {
	var readers sync.WaitGroup
	for share := range slices.Chunk(keys, len(keys)/preloaders+1) {
		readers.Go(func() {
			// What fails here is read again by the replay, which deals with the error.
			_ = fault.Guard(s.log, func() error {
				for _, key := range share {
					if hash := cache.Hash(key); s.cache.Get(hash, key) == nil {
						if r, err := s.tables.GetFor(smallBlocksOnly{}, key); err == nil && r.Exists() {
							s.cache.Fill(hash, r)
						}
					}
				}
				return nil
			})
		})
	}
	readers.Wait()
}

// smallBlocksOnly is a lookup.Budget that ends a preloader's work at a large block.
type smallBlocksOnly struct{}

var errTooLargeToPreload = errors.New("too large to preload")

func (smallBlocksOnly) NeedRecord(bytes int) {
	if bytes > maxPreloadedBytes {
		fault.Must(errTooLargeToPreload)
	}
}
