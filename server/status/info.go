package status

import (
	"strings"
	"sync"

	"cairn/server/command"
	"cairn/storage"
)

// report is a reply to INFO in the making.
type report struct {
	*Reporter
	Fields
	// storeStats asks the store once, and only if a section wants to know.
	storeStats func() storage.Stats
}

type section struct {
	title string
	// onRequest leaves the section out of the default ones.
	onRequest bool
	// onlyByName leaves it out of all and everything too, which monitors ask for all day.
	onlyByName bool
	parts      []func(*report)
}

func parts(each ...func(*report)) []func(*report) { return each }

// sections are in Redis's order.
var sections = []section{
	{title: "Server", parts: parts(serverInfo)},
	{title: "Clients", parts: parts(clientsInfo)},
	{title: "Memory", parts: parts(memoryInfo)},
	{title: "Persistence", parts: parts(loadingInfo, persistenceInfo, savesInfo)},
	{title: "Storage", parts: parts(damageInfo, storageInfo, diskInfo)},
	{title: "Stats", parts: parts(denialsInfo, statsInfo, messagingInfo, syncsInfo)},
	{title: "Replication", parts: parts(followerInfo, replicationInfo)},
	{title: "CPU", parts: parts(cpuInfo)},
	{title: "Modules"},
	{title: "Commandstats", onRequest: true, parts: parts(commandStatsInfo)},
	{title: "Errorstats", parts: parts(errorStatsInfo)},
	{title: "Latencystats", onRequest: true, parts: parts(latencyStatsInfo)},
	{title: "Cluster", parts: parts(clusterInfo)},
	{title: "Keyspace", parts: parts(keyspaceInfo)},
	{title: "Keysizes", onlyByName: true, parts: parts(keySizesInfo)},
}

func (s *section) isAskedFor(names [][]byte) bool {
	if s.onlyByName {
		return command.Mentions(names, strings.ToUpper(s.title))
	} else if len(names) == 0 {
		return !s.onRequest
	}
	return command.Mentions(names, strings.ToUpper(s.title), "ALL", "EVERYTHING") || !s.onRequest && command.Mentions(names, "DEFAULT")
}

// Info returns the text of INFO with the named sections, or without names the default ones.
func (s *Reporter) Info(names [][]byte) string {
	r := report{Reporter: s, storeStats: sync.OnceValue(s.Executor.Store.Stats)}
	for _, section := range sections {
		if !section.isAskedFor(names) {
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
	return r.String()
}
