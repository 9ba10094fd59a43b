package stats

import (
	"testing"
	"time"
)

func TestDurationsLieWithinTheirBuckets(t *testing.T) {
	for bucket := range BucketCount - 1 {
		if end := BucketEnd(bucket); bucketOf(end-1) != bucket || bucketOf(end) != bucket+1 {
			t.Fatalf("bucket %d does not end at %v", bucket, end)
		}
	}
	if got := bucketOf(1000 * time.Hour); got != BucketCount-1 {
		t.Errorf("a long duration is in bucket %d", got)
	}
}
