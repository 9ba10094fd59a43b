// Package transport moves bytes between sockets and the rest of the server: listeners, TLS,
// reading and sending. It knows nothing of commands.
//
// Listeners hands each new connection to a callback, which gives it a Handler. The handler is
// fed the input, and sends its output through the Conn together with a position in the log.
// Nothing leaves before the handler has confirmed that position, which is how a reply comes to mean durable.
package transport
