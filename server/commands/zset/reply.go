package zset

import "cairn/server/command"

// scoreLayout is how an array of members shows their scores.
type scoreLayout uint8

const (
	scoresOmitted scoreLayout = iota
	scoresFlat                // Each follows its member.
	scoresPaired              // Each is in an array with its member.
)

// withScores is the layout that WITHSCORES asks for.
func withScores(c *command.Call) scoreLayout {
	if c.Out.RESP3 {
		return scoresPaired
	}
	return scoresFlat
}

// beginMembers begins an array for n calls of replyMember.
func beginMembers(c *command.Call, layout scoreLayout, n int) { c.Out.Array(layout.elements(n)) }

// elements is the length of the reply for so many members.
func (l scoreLayout) elements(members int) int {
	if l == scoresFlat {
		return 2 * members
	}
	return members
}

func replyMember(c *command.Call, layout scoreLayout, member []byte, score float64) {
	if layout == scoresPaired {
		c.Out.Array(2)
	}
	c.Out.Bulk(member)
	if layout != scoresOmitted {
		c.Out.Double(score)
	}
}
