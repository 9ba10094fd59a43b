package tests

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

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
	if err := json.Unmarshal([]byte(fileText(t, "../packaging/grafana-dashboard.json")), &dashboard); err != nil {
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
	page := scrapeMetrics(t, harness.StartCluster(t, cairnBinary(t), 1, 1).Nodes[0].Client)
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

func scrapeMetrics(t *testing.T, client *harness.Client) string {
	t.Helper()
	port := freePort(t)
	client.Must("CONFIG", "SET", "metrics-port", port)
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := web.Get("http://127.0.0.1:" + port + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s, %v", response.Status, err)
	}
	return string(page)
}
