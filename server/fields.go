package server

// textField writes one pair of a map.
func (c *call) textField(name, value string) {
	c.out.BulkString(name)
	c.out.BulkString(value)
}

// intField writes one pair of a map.
func (c *call) intField(name string, value int64) {
	c.out.BulkString(name)
	c.out.Int64(value)
}

func (c *call) bulkStrings(texts ...string) {
	for _, text := range texts {
		c.out.BulkString(text)
	}
}

// statuses writes simple strings, in the kind of aggregate that begin writes.
func (c *call) statuses(begin func(n int), texts []string) {
	begin(len(texts))
	for _, text := range texts {
		c.out.Status(text)
	}
}
