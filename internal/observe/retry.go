package observe

import (
	"hash/fnv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/temporal"
)

// RetryDelay is how long an object waits before it asks the call budget for tokens again.
func RetryDelay(uid types.UID, priority temporal.Priority) time.Duration {
	if priority == temporal.Urgent {
		return 250*time.Millisecond + Spread(uid, time.Second)
	}
	return time.Second + Spread(uid, 4*time.Second)
}

// Spread returns a duration from zero to limit that is always the same for one object. It keeps objects that were
// created together from doing their work at the same moment.
func Spread(uid types.UID, limit time.Duration) time.Duration {
	hash := fnv.New32a()
	hash.Write([]byte(uid))
	return limit / 1000 * time.Duration(hash.Sum32()%1000)
}
