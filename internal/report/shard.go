package report

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// ParseShard reads "i/n", where i counts from 1.
func ParseShard(text string) (Shard, error) {
	left, right, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(strings.TrimSpace(left))
	count, countErr := strconv.Atoi(strings.TrimSpace(right))
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return Shard{}, fmt.Errorf("the shard is %q, and must be i/n with i from 1 to n, such as 2/4", text)
	}
	return Shard{index, count}, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Has reports whether a case belongs to this shard. It depends on the ID alone,
// so every case is in exactly one shard, on every machine.
func (s Shard) Has(caseID string) bool {
	if s.Count == 0 {
		return true
	}
	digest := sha256.Sum256([]byte(caseID))
	return binary.BigEndian.Uint64(digest[:])%uint64(s.Count) == uint64(s.Index-1)
}
