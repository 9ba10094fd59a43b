package session

// Attachment is state that a family of commands keeps for one client.
type Attachment interface {
	// Release gives up what it holds, on RESET and when the client leaves.
	Release()
}

// Attached returns the session's attachment of type T, which begins as the zero value.
func Attached[T any, P interface {
	*T
	Attachment
}](s *Session) P {
	for _, attachment := range s.attachments {
		if found, ok := attachment.(P); ok {
			return found
		}
	}
	made := P(new(T))
	s.attachments = append(s.attachments, made)
	return made
}

// ReleaseAttachments releases each of them.
func (s *Session) ReleaseAttachments() {
	for _, attachment := range s.attachments {
		attachment.Release()
	}
}
