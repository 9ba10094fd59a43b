package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cairn/codec"
)

// User is one version of a user. Once it has been returned it never changes.
type User struct {
	name                              string
	enabled, noPassword, skipSanitize bool
	hashes                            []string    // SHA-256 of each password, in hexadecimal.
	selectors                         []*Selector // The first is the user's own rules.
	unrestricted                      bool
}

func newUser(d Dialect, name string) *User {
	return &User{name: name, selectors: []*Selector{newSelector(d)}}
}

// Name is the user's name.
func (u *User) Name() string { return u.name }

// Enabled reports whether a client can log in as the user.
func (u *User) Enabled() bool { return u.enabled }

// NoPassword reports whether any password will do.
func (u *User) NoPassword() bool { return u.noPassword }

// Unrestricted reports that Check would allow everything.
func (u *User) Unrestricted() bool { return u.unrestricted }

// PasswordHashes must not be changed.
func (u *User) PasswordHashes() []string { return u.hashes }

// Selectors begins with the user's own rules. It must not be changed.
func (u *User) Selectors() []*Selector { return u.selectors }

func hash(password []byte) string {
	sum := sha256.Sum256(password)
	return hex.EncodeToString(sum[:])
}

// accepts takes the same time whichever password matches, if any.
func (u *User) accepts(hashed string) bool {
	matches := 0
	for _, known := range u.hashes {
		matches |= subtle.ConstantTimeCompare([]byte(known), []byte(hashed))
	}
	return u.enabled && (u.noPassword || matches == 1)
}

// RuleError is a rule that could not be applied. Its text may hold a password,
// so it is only for whoever gave the rule.
type RuleError struct {
	Rule  string
	Index int // Among the rules, of which a selector is one.
	Cause error
}

func (e *RuleError) Error() string {
	rule, _, _ := strings.Cut(e.Rule, "\x00") // As in Redis.
	if errors.Is(e.Cause, errUnmatched) {
		return fmt.Sprintf("Unmatched parenthesis in acl selector starting at '%s'.", rule)
	}
	return fmt.Sprintf("Error in ACL SETUSER modifier '%s': %v", rule, e.Cause)
}

// discreet repeats the rule only if it names a command.
func (e *RuleError) discreet() string {
	if errors.Is(e.Cause, errUnknownName) {
		return fmt.Sprintf("Error in applying operation '%s': %v", e.Rule, e.Cause)
	}
	return e.Cause.Error()
}

// with returns a changed copy, which is of use only if no rule failed.
func (u *User) with(d Dialect, words ...string) (*User, []*RuleError) {
	rules, unmatched := joinSelectors(words)
	if unmatched != nil {
		return nil, []*RuleError{unmatched}
	}
	next := *u
	next.hashes, next.selectors = slices.Clone(u.hashes), slices.Clone(u.selectors)
	next.selectors[0] = u.selectors[0].clone()
	var failures []*RuleError
	for i, rule := range rules {
		if err := next.apply(d, rule); err != nil {
			failures = append(failures, &RuleError{rule, i, err})
		}
	}
	next.unrestricted = slices.ContainsFunc(next.selectors, func(s *Selector) bool {
		return s.allKeys && s.allChannels && !s.someDatabases && !slices.Contains(s.allowed, false)
	})
	return &next, failures
}

// joinSelectors makes one rule of each selector that is spread over several words.
func joinSelectors(words []string) (rules []string, unmatched *RuleError) {
	for len(words) > 0 {
		length := 1
		if strings.HasPrefix(words[0], "(") {
			length += slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") })
		}
		if length == 0 {
			return nil, &RuleError{words[0], len(rules), errUnmatched}
		}
		rules, words = append(rules, strings.Join(words[:length], " ")), words[length:]
	}
	return rules, nil
}

func (u *User) apply(d Dialect, rule string) error {
	switch word := lower(rule); {
	case word == "":
	case word == "on" || word == "off":
		u.enabled = word == "on"
	case word == "sanitize-payload" || word == "skip-sanitize-payload":
		u.skipSanitize = word != "sanitize-payload"
	case word == "nopass" || word == "resetpass":
		u.noPassword, u.hashes = word == "nopass", nil
	case word == "clearselectors":
		u.selectors = u.selectors[:1]
	case word == "reset":
		*u = *newUser(d, u.name)
	case strings.IndexByte("><#!", rule[0]) >= 0:
		return u.changePassword(rule[0], rule[1:])
	case rule[0] == '(':
		return u.addSelector(d, rule[1:len(rule)-1])
	default:
		return u.selectors[0].apply(d.Catalog, rule)
	}
	return nil
}

func (u *User) changePassword(operator byte, value string) error {
	if operator == '>' || operator == '<' {
		value = hash([]byte(value))
	} else if len(value) != 2*sha256.Size || strings.Trim(value, "0123456789abcdef") != "" {
		return errBadHash
	}
	switch i := slices.Index(u.hashes, value); {
	case operator == '>' || operator == '#':
		if u.noPassword = false; i < 0 {
			u.hashes = append(u.hashes, value)
		}
	case i < 0:
		return errNoSuchPassword
	default:
		u.hashes = slices.Delete(u.hashes, i, i+1)
	}
	return nil
}

func (u *User) addSelector(d Dialect, text string) error {
	rules, ok := codec.SplitArgs([]byte(text))
	if !ok {
		return errSyntax
	}
	s := newSelector(d)
	for _, rule := range rules {
		if err := s.apply(d.Catalog, string(rule)); err != nil {
			return err
		}
	}
	u.selectors = append(u.selectors, s)
	return nil
}

// Flags are the rules about the user as a whole.
func (u *User) Flags() []string {
	flags := []string{"off"}
	if u.enabled {
		flags[0] = "on"
	}
	if u.noPassword {
		flags = append(flags, "nopass")
	}
	if u.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// words is the user's line, split at its spaces.
func (u *User) words() []string {
	words := append([]string{"user", u.name}, u.Flags()...)
	for _, hashed := range u.hashes {
		words = append(words, "#"+hashed)
	}
	words = append(words, u.selectors[0].rules()...)
	for _, s := range u.selectors[1:] {
		rules := quoteWhere(s.rules(), func(rule string) bool { return hasQuote(rule) || strings.HasSuffix(rule, ")") })
		rules[0] = "(" + rules[0]
		rules[len(rules)-1] += ")"
		words = append(words, rules...)
	}
	return words
}

// String is the user's line in ACL LIST and in an ACL file.
func (u *User) String() string { return strings.Join(u.words(), " ") }

// ConfigLine is the user's line in a configuration file, where quotes have a meaning.
func (u *User) ConfigLine() string {
	return strings.Join(quoteWhere(u.words(), func(word string) bool { return word == "" || hasQuote(word) }), " ")
}

func hasQuote(word string) bool { return strings.ContainsAny(word, `"'`) }

// quoteWhere changes words in place, so that codec.SplitArgs reads them back.
func quoteWhere(words []string, needed func(string) bool) []string {
	for i, word := range words {
		if needed(word) {
			words[i] = string(codec.AppendRepr(nil, []byte(word)))
		}
	}
	return words
}
