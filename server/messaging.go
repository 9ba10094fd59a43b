package server

import "cairn/storage"

// messaging is the server's subscriptions and tracked keys.
type messaging struct{}

// clientMessaging is a client's.
type clientMessaging struct{}

// announce passes on a commit's messages and events. Its keys are still locked.
func (s *Server) announce(storage.Commit) {}

func (c *call) admitWhileSubscribed(*command) error { return nil }

// trackRead follows a read-only command, while its keys are still locked.
func (c *call) trackRead() {}

// afterRequestMessaging follows every request. Command is nil for an unknown one.
func (c *call) afterRequestMessaging(*command) {}

// awaitsMessages exempts a client from the idle timeout. Any goroutine may call it.
func (c *client) awaitsMessages() bool { return false }

func (c *client) releaseMessaging() {}
