package apps

import (
	"os"
	"os/exec"
	"testing"

	"cairn/tests/harness"
)

// The scripts check their own results, and print "done" as their last act.
const finished = "done$"

func nodeWithModules(t *testing.T) string {
	node := harness.Tool(t, "node")
	if _, err := os.Stat("node_modules"); err != nil && os.Getenv("CI") == "" {
		t.Skip("run npm install in tests/apps")
	}
	return node
}

func runNode(t *testing.T, script string, expectedErrors ...string) {
	node := nodeWithModules(t)
	expectLines(t, run(t, command(t, startServer(t, expectedErrors...).address, node, script)), finished)
}

func TestBullMQ(t *testing.T)    { runNode(t, "bullmq.js", "ERR") }
func TestIORedis(t *testing.T)   { runNode(t, "ioredis.js", "ERR", "WRONGTYPE", "lpush") }
func TestNodeRedis(t *testing.T) { runNode(t, "node_redis.js", "ERR") }

// interpreter returns the path of one that can run probe, which loads the libraries.
func interpreter(t *testing.T, name string, probe ...string) string {
	path := harness.OptionalTool(t, name)
	if output, err := exec.Command(path, probe...).CombinedOutput(); err != nil {
		t.Skipf("%s", output)
	}
	return path
}

// pythonWith returns a Python that has the major versions of packages with which the scripts were written.
func pythonWith(t *testing.T, packages ...string) string {
	const probe = `
import sys, importlib.metadata
for name, major in (package.split() for package in sys.argv[1:]):
    version = importlib.metadata.version(name)
    if version.split(".")[0] != major:
        sys.exit(f"the test needs {name} {major}, and Python has {version}")`
	return interpreter(t, "python3", append([]string{"-c", probe}, packages...)...)
}

func TestRedisPy(t *testing.T) {
	python := pythonWith(t, "redis 7")
	s := startServer(t, "NOSCRIPT", "evalsha", "ERR")
	expectLines(t, run(t, command(t, s.address, python, "redis_py.py")), finished)
}

func TestCelery(t *testing.T) {
	python := pythonWith(t, "celery 5", "redis 7")
	s := startServer(t, "NOSCRIPT", "evalsha")
	background(t, command(t, s.address, python, "-m", "celery", "--app", "celery_jobs", "worker", "--concurrency", "2"))
	expectLines(t, run(t, command(t, s.address, python, "-c", "import celery_jobs; celery_jobs.main()")), finished)
}

func TestRQ(t *testing.T) {
	python := pythonWith(t, "rq 2", "redis 7")
	s := startServer(t)
	background(t, command(t, s.address, python, "-m", "rq.cli", "worker", "--url", "redis://"+s.address, "--with-scheduler"))
	expectLines(t, run(t, command(t, s.address, python, "-c", "import rq_jobs; rq_jobs.main()")), finished)
}

func TestSidekiq(t *testing.T) {
	ruby, sidekiq := interpreter(t, "ruby", "-e", "gem 'sidekiq', '~> 6.4'"), harness.OptionalTool(t, "sidekiq")
	s := startServer(t)
	background(t, command(t, s.address, sidekiq, "--require", "./sidekiq_jobs.rb", "--concurrency", "4"))
	expectLines(t, run(t, command(t, s.address, ruby, "sidekiq_jobs.rb")), finished)
}
