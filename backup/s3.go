package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Options says how to reach S3. What is empty comes from AWS's environment variables.
type S3Options struct {
	Endpoint, Region string
	// InstanceCredentials allows asking the cloud's metadata service for credentials.
	InstanceCredentials bool
	// stallLimit replaces the default, for tests.
	stallLimit time.Duration
}

// bucket is a Destination under a prefix of an S3 bucket.
type bucket struct {
	client       *minio.Client
	name, prefix string
	// unconditional is set once the service has refused a conditional write.
	unconditional atomic.Bool
}

func openBucket(location string, options S3Options) (*bucket, error) {
	name, prefix, _ := strings.Cut(location, "/")
	if name == "" {
		return nil, errors.New("an S3 destination is s3://bucket or s3://bucket/prefix")
	}
	address := cmp.Or(options.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("the S3 endpoint %q is not http[s]://host[:port]", address)
	}
	keys := credentials.New(&credentialChain{askInstance: options.InstanceCredentials})
	if _, err := keys.GetWithContext(nil); err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := impatientTransport(secure, cmp.Or(options.stallLimit, stallLimit))
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: keys, Secure: secure, Transport: transport,
		MaxRetries: 2, // The second is for a request that was sent to the wrong region. The rest is up to retry.
		Region:     cmp.Or(options.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, err
	}
	return &bucket{client: client, name: name, prefix: strings.Trim(prefix, "/")}, nil
}

func (b *bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) Create(ctx context.Context, name string, content []byte) error {
	put := func(conditional bool) error {
		options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true}
		if conditional {
			options.SetMatchETagExcept("*")
		}
		return retry(ctx, func(ctx context.Context) error {
			_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(content), int64(len(content)), options)
			return err
		})
	}
	conditional := !b.unconditional.Load()
	err := put(conditional)
	if answer := minio.ToErrorResponse(err); conditional && (answer.Code == minio.NotImplemented || answer.StatusCode == http.StatusNotImplemented) {
		if err = put(false); err == nil {
			b.unconditional.Store(true)
		}
	}
	return b.describe(name, err)
}

func (b *bucket) Read(ctx context.Context, name string) (content []byte, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
		if err == nil {
			content, err = readObject(body)
		}
		return err
	})
	return content, b.describe(name, err)
}

func (b *bucket) List(ctx context.Context, folder string) (listing Listing, err error) {
	prefix := b.key(folder) + "/"
	err = retry(ctx, func(ctx context.Context) error {
		listing = Listing{}
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
			if object.Err != nil {
				return object.Err
			}
			if !strings.HasSuffix(object.Key, "/") {
				listing[folder+"/"+strings.TrimPrefix(object.Key, prefix)] = object.Size
			}
		}
		return ctx.Err() // A cancelled listing just ends.
	})
	return listing, b.describe(folder, err)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return ignoreMissing(b.describe(name, retry(ctx, func(ctx context.Context) error {
		return b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{})
	})))
}

func (b *bucket) describe(name string, err error) error {
	if err == nil {
		return nil
	}
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.PreconditionFailed:
		err = fs.ErrExist
	}
	return fmt.Errorf("%s/%s: %w", b, name, err)
}
