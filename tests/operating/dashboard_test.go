package operating

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// notAMetric matches the parts of a query that are labels, ranges, functions and numbers.
var notAMetric = regexp.MustCompile(`\{.*?\}|\[.*?\]|sum by \(.*?\)|\w+\(|\b[\d.]+\b|, instance\)$`)

func TestDashboardQueriesOnlyExportedMetrics(t *testing.T) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal([]byte(harness.FileText(t, "../../packaging/grafana-dashboard.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, variable.Query)
		}
	}

	// Only a cluster's primary that has a replica exports everything.
	primary, port := harness.StartCluster(t, harness.Cairn(t), 1, 1).Nodes[0].Client, harness.UnusedPort(t)
	primary.Must("CONFIG", "SET", "metrics-port", port)
	page := harness.HTTPGet(port, "/metrics")
	word := regexp.MustCompile(`\w+`)
	for _, query := range queries {
		names := word.FindAllString(notAMetric.ReplaceAllString(query, " "), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", query)
		}
		for _, name := range names {
			if !strings.Contains(page, "\n"+name+" ") && !strings.Contains(page, "\n"+name+"{") {
				t.Errorf("%s: %s is not exported", query, name)
			}
		}
	}
}
