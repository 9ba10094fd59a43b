package main

import (
	"cmp"
	"log/slog"
	"net"
	"time"

	"cairn/conf"
)

// notifySupervisor tells systemd that the server is ready, if the settings ask for it.
func notifySupervisor(config *conf.Config, log *slog.Logger) {
	if socket := config.NotifySocket(); socket != "" {
		if err := sendDatagram(socket, "STATUS=Ready to accept connections\nREADY=1\n"); err != nil {
			log.Warn("notifying systemd failed", "error", err)
		}
	} else if config.Supervised == "systemd" {
		log.Warn("supervised is systemd, but NOTIFY_SOCKET is not set")
	} else if config.Supervised == "upstart" {
		log.Warn("supervised is upstart, which cairn does not support")
	}
}

func sendDatagram(socket, message string) error {
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	if err = conn.SetWriteDeadline(time.Now().Add(5 * time.Second)); err == nil {
		_, err = conn.Write([]byte(message))
	}
	return cmp.Or(err, conn.Close())
}
