package script

const (
	noCluster          Flags = 1 << 3
	allowCrossSlotKeys Flags = 1 << 4
)

// Declared is false for a script without a shebang.
func (f Flags) Declared() bool { return f&undeclared == 0 }

// NoCluster reports whether the script refuses to run in a cluster.
func (f Flags) NoCluster() bool { return f&noCluster != 0 }

// AllowsCrossSlotKeys reports whether the script may use all the slots of its node.
func (f Flags) AllowsCrossSlotKeys() bool { return f&(allowCrossSlotKeys|undeclared) != 0 }
