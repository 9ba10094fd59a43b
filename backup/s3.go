package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Options says how to reach S3. What is empty comes from AWS's environment variables.
type S3Options struct {
	Endpoint, Region string
	// InstanceCredentials allows asking the cloud's metadata service for credentials.
	InstanceCredentials bool
}

// bucket is a Destination under a prefix of an S3 bucket.
type bucket struct {
	client       *minio.Client
	name, prefix string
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
	keys, err := findCredentials(options)
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https",
		Region: cmp.Or(options.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, err
	}
	return &bucket{client, name, strings.Trim(prefix, "/")}, nil
}

func findCredentials(options S3Options) (*credentials.Credentials, error) {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if options.InstanceCredentials {
		providers = append(providers, &credentials.IAM{})
	}
	keys := credentials.NewChainCredentials(providers)
	if found, err := keys.GetWithContext(nil); err != nil || found.AccessKeyID == "" {
		return nil, cmp.Or(err, errors.New("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in the shared credentials file"))
	}
	return keys, nil
}

func (b *bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) Create(ctx context.Context, name string, content []byte) error {
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true}
	options.SetMatchETagExcept("*")
	_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(content), int64(len(content)), options)
	return b.describe(name, err)
}

func (b *bucket) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.client.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	if err != nil {
		return nil, b.describe(name, err)
	}
	content, err := readObject(object)
	return content, b.describe(name, err)
}

func (b *bucket) List(ctx context.Context, folder string) ([]string, error) {
	var names []string
	prefix := b.key(folder) + "/"
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, b.describe(folder, object.Err)
		}
		if !strings.HasSuffix(object.Key, "/") {
			names = append(names, folder+"/"+strings.TrimPrefix(object.Key, prefix))
		}
	}
	slices.Sort(names)
	return names, ctx.Err() // A cancelled listing just ends.
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	return ignoreMissing(b.describe(name, b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{})))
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
