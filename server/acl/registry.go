package acl

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// DefaultName is the user of a connection that has not logged in.
const DefaultName = "default"

// Account is a user through all of its changes. Clients hold on to it.
type Account struct{ current atomic.Pointer[User] }

// User returns the current version. That of a deleted account may do nothing.
func (a *Account) User() *User { return a.current.Load() }

// Deleted reports whether the account's clients must go.
func (a *Account) Deleted() bool { return len(a.User().selectors) == 0 }

// Registry is a server's users. Any goroutine may use it.
type Registry struct {
	standard Account // The default user's, which is never deleted.

	mu       sync.RWMutex
	accounts map[string]*Account
}

// NewRegistry has only the default user, who may do everything. An empty password is none.
func NewRegistry(d Dialect, password string) *Registry {
	r := &Registry{}
	r.accounts = map[string]*Account{DefaultName: &r.standard}
	r.standard.current.Store(defaultUser(d, password))
	return r
}

func defaultUser(d Dialect, password string) *User {
	user, _ := newUser(d, DefaultName).with(d, "on", "~*", "&*", "+@all", passwordRule(password)) // These cannot fail.
	return user
}

func passwordRule(password string) string {
	if password == "" {
		return "nopass"
	}
	return ">" + password
}

// Default returns the default user's account.
func (r *Registry) Default() *Account { return &r.standard }

// Find returns nil if there is no such user.
func (r *Registry) Find(name []byte) *Account {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.accounts[string(name)]
}

// Authenticate returns nil unless the user exists, is enabled and has the password.
func (r *Registry) Authenticate(name, password []byte) *Account {
	hashed := hash(password) // First, so that the time does not tell which users exist.
	if account := r.Find(name); account != nil && account.User().accepts(hashed) {
		return account
	}
	return nil
}

// Users returns all of them, by name.
func (r *Registry) Users() []*User {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var users []*User
	for _, account := range r.accounts {
		users = append(users, account.User())
	}
	slices.SortFunc(users, func(a, b *User) int { return strings.Compare(a.name, b.name) })
	return users
}

// Set applies all of the rules to a user, who need not exist yet, or none.
func (r *Registry) Set(d Dialect, name string, rules ...string) error {
	if hasSpace(name) {
		return errBadName
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	user := newUser(d, name)
	if account := r.accounts[name]; account != nil {
		user = account.User()
	}
	user, failures := user.with(d, rules...)
	if failures != nil {
		return failures[0]
	}
	r.put(user)
	return nil
}

// RequirePassword makes a password the default user's only one. An empty one is none.
func (r *Registry) RequirePassword(d Dialect, password string) {
	_ = r.Set(d, DefaultName, "resetpass", passwordRule(password)) // These cannot fail.
}

// Delete returns how many of the users existed.
func (r *Registry) Delete(names ...string) (int, error) {
	if slices.Contains(names, DefaultName) {
		return 0, errDefaultStays
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.accounts)
	for _, name := range names {
		r.remove(name)
	}
	return before - len(r.accounts), nil
}

// Replace makes the draft's users the only ones. If the default user is not among
// them, it is as NewRegistry makes it.
func (r *Registry) Replace(draft *Draft, defaultPassword string) {
	users := map[string]*User{DefaultName: defaultUser(draft.dialect, defaultPassword)}
	maps.Copy(users, draft.users)
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.accounts {
		if users[name] == nil {
			r.remove(name)
		}
	}
	for _, user := range users {
		r.put(user)
	}
}

func (r *Registry) put(user *User) {
	if r.accounts[user.name] == nil {
		r.accounts[user.name] = &Account{}
	}
	r.accounts[user.name].current.Store(user)
}

func (r *Registry) remove(name string) {
	if account := r.accounts[name]; account != nil {
		account.current.Store(&User{name: name})
		delete(r.accounts, name)
	}
}
