package types

import "cairn/storage"

// ExpireAt gives a key that exists a deadline, or deletes it if that has come.
func ExpireAt(key storage.Key, deadline int64) {
	if HasCome(key, deadline) {
		key.Delete()
	} else {
		key.SetDeadline(deadline)
	}
}

// Persist removes a key's deadline, and reports whether it had one.
func Persist(key storage.Key) bool {
	if key.Deadline() == 0 {
		return false
	}
	key.SetDeadline(0)
	return true
}

// HasCome reports whether a deadline is too early to be set. One that is already
// set lasts through its own millisecond, as in Redis.
func HasCome(key storage.Key, deadline int64) bool { return deadline <= key.Tx().ExpiryTime() }
