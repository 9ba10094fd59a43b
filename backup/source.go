package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"cairn/remote"
	"cairn/storage"
)

// readBytes is the most that the server gives at once.
const readBytes = 1 << 20

var (
	// errNoLog says that the server cannot continue the log from where a backup ended.
	errNoLog = errors.New("the server cannot continue the last backup")
	// errTableDamaged says that the server has found damage in the base, and is dealing with it.
	errTableDamaged = errors.New("the server has found damage")
	errNoBase       = errors.New("no new base was taken")
)

// source is one connection, which holds the base and the log that are being read.
type source struct {
	address string
	mu      sync.Mutex // Lets the log be shipped while a base is copied.
	conn    *redis.Conn
	close   func()
}

// status is the server's answer to STATUS and BASE.
type status struct {
	Place Place
	// Covered is up to when the log has every write that any node took. Written is the time of its last record.
	Covered   Time `redis:"covered"`
	Written   Time `redis:"written"`
	Clock     Time `redis:"clock"`
	IsPrimary bool `redis:"primary"`
	// HistoryIDs are separated by spaces, and begin with the first that the log had.
	HistoryIDs    string `redis:"histories"`
	Histories     []History
	DataBytes     int64 `redis:"data-bytes"`
	StorageFormat int   `redis:"storage-format"`
}

// connect dials with the first command. The end of ctx breaks the connection.
func connect(ctx context.Context, server remote.Server) *source {
	client := server.Client()
	hangUp := func() { _ = client.Close() } // Nothing is left to send.
	stop := context.AfterFunc(ctx, hangUp)
	return &source{address: server.Address, conn: client.Conn(), close: func() { stop(); hangUp() }}
}

func backupCommand(args []string) []any {
	words := []any{"CAIRN.BACKUP"}
	for _, arg := range args {
		words = append(words, arg)
	}
	return words
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *source) run(ctx context.Context, command redis.Cmder) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch err := s.conn.Process(ctx, command); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case redis.HasErrorPrefix(err, "NOLOG "):
		return fmt.Errorf("%w: %s", errNoLog, strings.TrimPrefix(err.Error(), "NOLOG "))
	case redis.HasErrorPrefix(err, "DAMAGED "):
		return fmt.Errorf("%w: %s", errTableDamaged, strings.TrimPrefix(err.Error(), "DAMAGED "))
	case redis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%s is not a cairn server: %w", s.address, err)
	default:
		return fmt.Errorf("%s: %w", s.address, err)
	}
}

func (s *source) text(ctx context.Context, args ...string) (string, error) {
	command := redis.NewStringCmd(ctx, backupCommand(args)...)
	err := s.run(ctx, command)
	return command.Val(), err
}

// status runs STATUS or BASE.
func (s *source) status(ctx context.Context, subcommand string) (reply status, err error) {
	command := redis.NewMapStringStringCmd(ctx, backupCommand([]string{subcommand})...)
	if err := s.run(ctx, command); err != nil {
		return reply, err
	}
	reply.Histories, err = parseHistories(command.Val()["forks"])
	err = errors.Join(err, command.Scan(&reply), command.Scan(&reply.Place))
	if err == nil {
		err = storage.Format(reply.StorageFormat).RefuseUnknown("the data of " + s.address)
	}
	if reply.isOfFirstRelease() {
		reply.Covered, reply.Written, reply.Clock, reply.IsPrimary = reply.Place.Time, reply.Place.Time, reply.Place.Time, true
	}
	return reply, err
}

// isOfFirstRelease reports whether the server takes its own clock for the time that its log covers.
func (s status) isOfFirstRelease() bool { return len(s.Histories) == 0 }

// base has the connection hold a new one. If the server refuses, the error is errNoBase.
func (s *source) base(ctx context.Context) (status, error) {
	base, err := s.status(ctx, "BASE")
	if _, refused := errors.AsType[redis.Error](err); refused {
		err = fmt.Errorf("%w: %w", errNoBase, err)
	}
	return base, err
}

// files gives the sizes of the base's files.
func (s *source) files(ctx context.Context) (map[string]int64, error) {
	command := redis.NewMapStringIntCmd(ctx, backupCommand([]string{"FILES"})...)
	err := s.run(ctx, command)
	return command.Val(), err
}

func (s *source) openLog(ctx context.Context, from Place) error {
	_, err := s.text(ctx, "OPENLOG", from.History, decimal(from.Position), from.Fingerprint)
	return err
}

// read fetches exactly count bytes with a subcommand whose last arguments are an offset and a count.
func (s *source) read(ctx context.Context, offset, count int64, subcommand ...string) ([]byte, error) {
	content := make([]byte, 0, count)
	for done := int64(0); done < count; done += readBytes {
		wanted := min(count-done, readBytes)
		part, err := s.text(ctx, append(subcommand, decimal(offset+done), decimal(wanted))...)
		if err != nil {
			return nil, err
		}
		if int64(len(part)) != wanted {
			return nil, fmt.Errorf("%s: %s: %w", s.address, strings.Join(subcommand, " "), io.ErrUnexpectedEOF)
		}
		content = append(content, part...)
	}
	return content, nil
}
