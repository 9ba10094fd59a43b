// Package backup copies a running server's tables and log to a directory or to
// S3, and builds data directories from the copies. docs/backup.md gives the layout.
//
// A repository is a numbered sequence of steps. A step is either a base, which is
// the tables at one place in the log, or the log since the step before. A base
// and the log steps after it make a [Chain], which can restore any moment of its span.
//
// # What is covered
//
// A chain covers a time only if its server vouched that no other node took writes
// until then, or a later record shows it. A later step takes that back if it finds that
// the log went on elsewhere. Nothing is published, or kept in place of something that
// is pruned, before its content has been checked.
//
// # Writers need no lock
//
// Nothing is ever overwritten, and three rules keep writers and pruners apart:
//
//   - A step is published by creating the manifest with the next number. Of two
//     writers only one can, and the other gives up.
//   - A step refers only to pieces that the newest base refers to, or that are named
//     for a number since which only its writer has published. The newest chain is never pruned.
//   - A pruner leaves alone everything that is numbered above its own last step.
package backup
