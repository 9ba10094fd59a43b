package oplog

import (
	"crypto/sha256"
	"encoding/hex"
)

// FingerprintBytes is how much log a fingerprint covers.
const FingerprintBytes = 1024

// Fingerprint returns the digest of a piece of log, which is FingerprintBytes long unless the log is shorter.
func Fingerprint(window []byte) string {
	sum := sha256.Sum256(window)
	return hex.EncodeToString(sum[:16])
}
