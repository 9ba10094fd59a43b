package format

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

const (
	// formatDeadline is the start of the year 2200. No deadline in the archives is earlier.
	formatDeadline = 7258118400000
	// Both counts spread a collection over pages. The log stays smaller than the tables, or the backup would take a new base.
	tableElements, logElements = 600, 120
)

// writeForTables is what a checkpoint will hold.
func writeForTables(c *harness.Client) {
	writeEveryType(c, "old", tableElements)
	writeLibrary(c, "dropped")
	c.Must(append([]string{"SADD", "doomed"}, formatElements(0, tableElements)...)...)
	c.Must(append([]string{"RPUSH", "deep"}, slices.Repeat([]string{strings.Repeat("deep", 150)}, 400)...)...) // Three levels.
	c.Must("SET", "noise", strings.Join(formatElements(0, 6000), ""))
}

// writeForLog creates every type again, and changes what the tables hold, so that replay needs both.
func writeForLog(c *harness.Client) {
	c.Must("CONFIG", "SET", "notify-keyspace-events", "KEA")
	writeEveryType(c, "new", logElements)
	some := formatElements(300, 302)
	runLines(c,
		"APPEND old:string ,appended", "INCRBY old:number 5", "SETRANGE old:sparse 70000 patch", "PERSIST old:expiring",
		"LPOP old:list:spread 70", "LSET old:list:spread 200 changed", "LSET deep 200 changed", "RPUSH old:list:inline pushed",
		"SREM old:set:spread "+some[0], "SADD old:set:spread added", "ZINCRBY old:zset:spread 1000.5 "+some[0], "ZREMRANGEBYRANK old:zset:spread 10 90",
		"HSET old:hash:spread "+some[0]+" changed", "HDEL old:hash:spread "+some[1], "HSET old:hash:inline long short",
		"XACK old:stream:spread readers 1-1", "XTRIM old:stream:spread MINID 3", "XADD old:stream:spread 9000-0 late entry",
		"BF.ADD old:bloom:large "+formatElements(tableElements, tableElements+1)[0], "PFADD old:hll:dense added",
		"DEL doomed", "RENAME old:set:spread {old:set:spread}renamed", "COPY new:hash:spread {new:hash:spread}copy", "FUNCTION DELETE dropped",
		"MULTI", "INCR old:number", "PUBLISH channel message", "PEXPIREAT old:number "+deadlineAfter(9), "EXEC",
	)
}

func writeEveryType(c *harness.Client, age string, spread int) {
	writeLibrary(c, age)
	c.Must("SET", age+":binary\x00\xff", "\x00\r\n\xff")
	c.Must("SET", age+":empty", "")
	run := func(lines ...string) {
		for _, line := range lines {
			runLines(c, strings.ReplaceAll(line, "@", age+":"))
		}
	}
	run(
		"SET @string text", "SET @number 37", "SET @expiring soon PXAT "+deadlineAfter(1),
		"SETRANGE @sparse 3 head", "SETRANGE @sparse 32766 across", "SETRANGE @sparse 150000 tail", "SETBIT @bitmap 100 1",
		"PFADD @hll:sparse a b c", "GEOADD @geo 13.361389 38.115556 Palermo 15.087269 37.502669 Catania",
		"BF.RESERVE @bloom:scaling 0.01 50", "BF.RESERVE @bloom:large 0.01 20000 NONSCALING",
		// Tokens are remembered from their entry's time on, so this stream lies in the future.
		"XADD @idempotent "+deadlineAfter(0)+"-0 a 1", "XCFGSET @idempotent IDMP-MAXSIZE 7", "XADD @idempotent IDMP producer token * b 2",
	)
	items := strings.Join(formatElements(0, spread), " ")
	run("BF.MADD @bloom:scaling "+items, "BF.MADD @bloom:large "+strings.Join(formatElements(0, spread/10), " "))
	run("CONFIG SET hll-sparse-max-bytes 0", "PFADD @hll:dense a b c", "CONFIG SET hll-sparse-max-bytes 3000")
	writeCollections(c, age, "inline", 4)
	writeCollections(c, age, "spread", spread)
}

func writeCollections(c *harness.Client, age, shape string, count int) {
	key := func(kind string) string { return age + ":" + kind + ":" + shape }
	elements, long := formatElements(0, count), strings.Repeat("long", 300)
	scored, fields := []string{"ZADD", key("zset"), "-inf", "lowest"}, []string{"HSET", key("hash")}
	for i, element := range elements {
		scored = append(scored, fmt.Sprint(float64(i-2)/4), element)
		fields = append(fields, element, strconv.Itoa(i))
		if i < logElements {
			c.Must("XADD", key("stream"), fmt.Sprint(i+1, "-1"), "field", element)
		}
	}
	c.Must(scored...)
	c.Must(fields...)
	c.Must(append([]string{"RPUSH", key("list")}, elements...)...)
	c.Must(append([]string{"SADD", key("set")}, elements...)...)
	if shape == "spread" { // Such a value has a page of its own.
		c.Must("HSET", key("hash"), "long", long)
		c.Must("RPUSH", key("list"), long)
	}
	stream := key("stream")
	runLines(c,
		"PEXPIREAT "+key("zset")+" "+deadlineAfter(2),
		"HPEXPIREAT "+key("hash")+" "+deadlineAfter(3)+" FIELDS 2 "+elements[0]+" "+elements[2],
		"XGROUP CREATE "+stream+" readers 0", "XGROUP CREATE "+stream+" idle $", "XGROUP CREATECONSUMER "+stream+" idle nobody",
		"XREADGROUP GROUP readers first COUNT 3 STREAMS "+stream+" >", "XREADGROUP GROUP readers second COUNT 20 CLAIM 3600000 STREAMS "+stream+" >",
		"XCLAIM "+stream+" readers second 0 2-1", "XNACK "+stream+" readers FAIL IDS 1 3-1", "XDEL "+stream+" 4-1",
	)
}

func writeLibrary(c *harness.Client, name string) {
	c.Must("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s_name', function() return '%[1]s' end)", name))
}

// formatElements are the same in each run, in no order, and hard to compress.
func formatElements(from, to int) (elements []string) {
	for i := from; i < to; i++ {
		elements = append(elements, fmt.Sprintf("%.8x", sha256.Sum256([]byte(strconv.Itoa(i)))))
	}
	return elements
}

func deadlineAfter(milliseconds int64) string {
	return strconv.FormatInt(formatDeadline+milliseconds, 10)
}

func runLines(c *harness.Client, lines ...string) {
	for _, line := range lines {
		c.Must(strings.Fields(line)...)
	}
}
