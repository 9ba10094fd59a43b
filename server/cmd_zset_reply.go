package server

// scoreLayout is how an array of members shows their scores.
type scoreLayout uint8

const (
	scoresOmitted scoreLayout = iota
	scoresFlat                // Each follows its member.
	scoresPaired              // Each is in an array with its member.
)

// withScores is the layout that WITHSCORES asks for.
func (c *call) withScores() scoreLayout {
	if c.out.RESP3 {
		return scoresPaired
	}
	return scoresFlat
}

// beginMembers begins an array for n calls of replyMember.
func (c *call) beginMembers(layout scoreLayout, n int) {
	if layout == scoresFlat {
		n *= 2
	}
	c.out.Array(n)
}

func (c *call) replyMember(layout scoreLayout, member []byte, score float64) {
	if layout == scoresPaired {
		c.out.Array(2)
	}
	c.out.Bulk(member)
	if layout != scoresOmitted {
		c.out.Double(score)
	}
}
