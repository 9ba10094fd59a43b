// Package replication keeps the stores of several cairns equal by shipping the log.
//
// A Node is one server's part in that. As a primary it feeds replicas, and
// Confirm holds a reply back until the in-sync ones have what it depends on. As
// a replica it follows a primary, and may feed replicas of its own.
//
// The in-sync set is safe by one rule: a primary waits for a replica before the
// Arbiter adds it, and until the Arbiter has removed it. So every member of the
// set holds every confirmed write.
//
// The package handles no commands. The server passes it the connection of a
// replica that has sent Command.
package replication
