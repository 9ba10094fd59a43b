// Package dump moves data between storage and Redis's RDB format: one value as a
// payload, for DUMP and RESTORE, or everything as a file. Neither a file nor a
// value need fit in memory.
//
// It reads every encoding of Redis and Valkey. It writes the plain ones, in the
// oldest version that can hold the data. Each type's Kind reads and writes its own values.
package dump

import (
	"bytes"
	"io"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// WritePayload writes the value of a key for which kinds.HasValue holds.
func WritePayload(out io.Writer, key storage.Key, compress bool) error {
	w, valueType := rdb.NewWriter(out), valueTypeOf(key)
	w.Version, w.Compress = rdb.VersionOf(valueType), compress
	w.Byte(valueType)
	writeValue(w, valueType, key)
	return w.Footer()
}

// PayloadVersion is the version of the format in which WritePayload writes a key.
func PayloadVersion(key storage.Key) int { return rdb.VersionOf(valueTypeOf(key)) }

// ReadPayload fills a key that does not exist. No element may be longer than limit.
// The key is still missing afterwards if all the value's fields have expired.
// After an error the transaction's step must fail.
func ReadPayload(key storage.Key, payload []byte, limit int64) error {
	body, err := rdb.Body(payload)
	if err != nil {
		return err
	}
	d := &types.Decoder{Reader: rdb.NewReader(bytes.NewReader(body)), Valkey: rdb.IsValkeys(payload)}
	readPayloadValue(d, key, limit)
	return d.Err()
}

// StreamPayload is ReadPayload for a payload of any length that WritePayload wrote.
func StreamPayload(key storage.Key, payload io.Reader, limit int64) error {
	d := &types.Decoder{Reader: rdb.NewReader(payload)}
	d.BeginPayload()
	readPayloadValue(d, key, limit)
	d.EndPayload()
	return d.Err()
}

func readPayloadValue(d *types.Decoder, key storage.Key, limit int64) {
	d.Limit = min(d.Limit, uint64(limit))
	if empty := readValue(d, d.Uint8(), key); empty {
		d.Malformed("the collection is empty")
	}
}
