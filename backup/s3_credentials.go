package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// providerLimit leaves a credential_process the time to ask a person.
const providerLimit = 2 * time.Minute

var errNoCredentials = errors.New("no S3 credentials")

// credentialChain takes the first provider that has credentials. The client's own chain
// would drop the others' errors, and go on without signing.
type credentialChain struct {
	askInstance bool
	current     credentials.Provider
}

func (c *credentialChain) IsExpired() bool { return c.current == nil || c.current.IsExpired() }

func (c *credentialChain) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(nil)
}

func (c *credentialChain) RetrieveWithCredContext(with *credentials.CredContext) (credentials.Value, error) {
	type source struct {
		name     string
		provider credentials.Provider
	}
	sources := []source{{"the environment", &credentials.EnvAWS{}}, {"the AWS profile", &credentials.FileAWSCredentials{}}}
	if c.askInstance {
		sources = append(sources, source{"the metadata service", &credentials.IAM{}})
	}
	var causes []string
	for _, s := range sources {
		keys, err := retrieveInTime(s.provider, with)
		if err == nil && keys.AccessKeyID != "" {
			c.current = s.provider
			return keys, nil
		}
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			err = fmt.Errorf("its credential_process failed: %w: %q", err, bytes.TrimSpace(failed.Stderr))
		}
		if file, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || file.Op != "open" || !errors.Is(err, fs.ErrNotExist)) {
			causes = append(causes, fmt.Sprintf("%s: %v", s.name, err))
		}
	}
	if c.current = nil; len(causes) == 0 {
		causes = []string{"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in the shared credentials file"}
	}
	return credentials.Value{}, fmt.Errorf("%w: %s", errNoCredentials, strings.Join(causes, "; "))
}

// retrieveInTime abandons a provider that hangs, since none can be cancelled.
func retrieveInTime(provider credentials.Provider, with *credentials.CredContext) (credentials.Value, error) {
	var keys credentials.Value
	done := make(chan error, 1)
	go func() {
		var err error
		keys, err = provider.RetrieveWithCredContext(with)
		done <- err
	}()
	select {
	case err := <-done:
		return keys, err
	case <-time.After(providerLimit):
		return credentials.Value{}, fmt.Errorf("no answer within %v", providerLimit)
	}
}
