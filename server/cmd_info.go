package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cairn/codec"
	"cairn/storage"
)

func init() {
	register("server", []command{
		{name: "info", arity: -1, flags: loading | stale, categories: []string{"dangerous"},
			tips: []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"}, run: info,
			usage: "[section ...]", summary: "Reports the server's state and counters."},
	})
}

type infoSection struct {
	title string
	// onRequest leaves the section out of the default ones.
	onRequest bool
	parts     []func(*infoReport)
}

// infoSections are in Redis's order. addInfo fills them.
var infoSections = []infoSection{
	{title: "Server"}, {title: "Clients"}, {title: "Memory"}, {title: "Persistence"}, {title: "Storage"},
	{title: "Stats"}, {title: "Replication"}, {title: "CPU"}, {title: "Modules"}, {title: "Commandstats", onRequest: true},
	{title: "Errorstats"}, {title: "Latencystats", onRequest: true}, {title: "Cluster"}, {title: "Keyspace"},
}

// addInfo adds fields to a section of INFO, or a new section at the end. Call it from init.
func addInfo(title string, part func(*infoReport)) {
	i := slices.IndexFunc(infoSections, func(s infoSection) bool { return s.title == title })
	if i < 0 {
		i, infoSections = len(infoSections), append(infoSections, infoSection{title: title})
	}
	infoSections[i].parts = append(infoSections[i].parts, part)
}

func (s *infoSection) isAskedFor(names [][]byte) bool {
	if len(names) == 0 {
		return !s.onRequest
	}
	title := strings.ToUpper(s.title)
	return slices.ContainsFunc(names, func(name []byte) bool {
		return is(name, title) || is(name, "ALL") || is(name, "EVERYTHING") || is(name, "DEFAULT") && !s.onRequest
	})
}

// infoReport is a reply to INFO in the making.
type infoReport struct {
	server *Server
	// storeStats asks the store once, and only if a section wants to know.
	storeStats func() storage.Stats
	lines      strings.Builder
}

func (r *infoReport) text(name, value string) {
	r.lines.WriteString(codec.OneLine(name+":"+value) + "\r\n")
}

func (r *infoReport) textf(name, format string, args ...any) {
	r.text(name, fmt.Sprintf(format, args...))
}

func (r *infoReport) number(name string, n int64) { r.textf(name, "%d", n) }

// size writes a number of bytes, and then the same for people.
func (r *infoReport) size(name string, bytes int64) {
	r.number(name, bytes)
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGTP" {
		if scaled /= 1024; scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	r.text(name+"_human", human)
}

func (r *infoReport) status(name string, err error) {
	if err != nil {
		r.text(name, "err")
	} else {
		r.text(name, "ok")
	}
}

func info(c *call) error {
	c.settleCounters()
	r := infoReport{server: c.server, storeStats: sync.OnceValue(c.server.store.Stats)}
	for _, section := range infoSections {
		if !section.isAskedFor(c.args[1:]) {
			continue
		}
		if r.lines.Len() > 0 {
			r.lines.WriteString("\r\n")
		}
		r.lines.WriteString("# " + section.title + "\r\n")
		for _, part := range section.parts {
			part(&r)
		}
	}
	c.out.Text(r.lines.String())
	return nil
}
