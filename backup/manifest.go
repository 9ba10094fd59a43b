package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strconv"
	"time"

	"cairn/storage"
)

const (
	formatObject   = "FORMAT"
	formatPrefix   = "cairn backup "
	formatVersion  = 1
	manifestFolder = "manifests"
	pieceFolder    = "pieces"
	numberDigits   = 12

	// pieceBytes is how much of a file or of the log one object holds, before compression.
	pieceBytes = 4 << 20
)

// Time is a moment on the server's clock, in Unix milliseconds.
type Time int64

func (t Time) String() string {
	return time.UnixMilli(int64(t)).UTC().Format("2006-01-02T15:04:05.000Z07:00")
}

// Place is a point in a server's log.
type Place struct {
	History     string `json:"history" redis:"history"`
	Position    int64  `json:"position" redis:"position"`
	Fingerprint string `json:"fingerprint" redis:"fingerprint"`
	// Time is a moment at which the log ended there. At a chain's end it is the last that is covered.
	Time Time `json:"time" redis:"time"`
}

func (p Place) inLog() storage.Place {
	return storage.Place{History: p.History, Position: storage.Position(p.Position)}
}

// Chain is a base and the log steps after it. It can restore any moment from
// Start to End. There is none if End's time is the earlier, but the last state restores all the same.
type Chain struct {
	// First and Last are the numbers of its steps. The first is the base.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Start Place `json:"start"`
	End   Place `json:"end"`
	// BaseBytes is the size of the base's files.
	BaseBytes int64 `json:"baseBytes"`

	// The first release wrote none of the rest.

	// Taken is the time of its last step, and Written that of its last record.
	Taken   Time `json:"taken,omitempty"`
	Written Time `json:"written,omitempty"`
	// Histories are the recent ones of its log, and Origin is the id of the first.
	Histories []History `json:"histories,omitempty"`
	Origin    string    `json:"origin,omitempty"`
	// Overlap is the position that the chain before had reached in the same log when the base was complete.
	Overlap int64 `json:"overlap,omitempty"`

	// Superseded says that a later step has moved End's time back, since another node took the writes from then on.
	Superseded bool `json:"-"`
}

// LogBytes is how much log the chain holds, before compression.
func (c Chain) LogBytes() int64 { return c.End.Position - c.Start.Position }

// Covered is the times that the chain can restore.
func (c Chain) Covered() Span { return Span{c.Start.Time, c.End.Time} }

// Moment is the time of the chain's last state.
func (c Chain) Moment() Time { return max(c.End.Time, c.Written) }

// manifest describes one step.
type manifest struct {
	// Chain is as of this step, so that its last manifest tells all about a chain.
	Chain Chain `json:"chain"`
	// ID is random, and Previous is that of the step before.
	ID            string  `json:"id"`
	Previous      string  `json:"previous"`
	StorageFormat int     `json:"storageFormat"`
	Files         []file  `json:"files,omitempty"`
	Log           []piece `json:"log,omitempty"`
	// StoredBytes is the space that its pieces take. The first release did not write it.
	StoredBytes int64 `json:"storedBytes,omitempty"`
	// Superseded gives earlier chains, by the numbers of their bases, a new last time.
	Superseded map[int64]Time `json:"superseded,omitempty"`
}

type file struct {
	Name   string  `json:"name"`
	Pieces []piece `json:"pieces"`
}

type piece struct {
	Step   int64  `json:"step"` // That stored it.
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

func (p piece) name() string {
	return fmt.Sprintf("%s/%0*d-%s.zst", pieceFolder, numberDigits, p.Step, p.SHA256)
}

func manifestName(number int64) string {
	return fmt.Sprintf("%s/%0*d.json.zst", manifestFolder, numberDigits, number)
}

// stepOf returns the number that an object's name begins with.
func stepOf(name string) (int64, bool) {
	name = path.Base(name)
	if len(name) <= numberDigits {
		return 0, false
	}
	number, err := strconv.ParseInt(name[:numberDigits], 10, 64)
	return number, err == nil && number > 0
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (m *manifest) pieces() []piece {
	var all []piece
	for _, f := range m.Files {
		all = append(all, f.Pieces...)
	}
	return append(all, m.Log...)
}

// checkFollows makes sure that a log step goes on exactly where the step before it ended.
func (m *manifest) checkFollows(previous *manifest) error {
	if m.Previous != previous.ID || previous.Chain.End.Position+bytesOf(m.Log) != m.Chain.End.Position {
		return damaged(manifestName(m.Chain.Last), "it does not continue the step before it")
	}
	return nil
}
