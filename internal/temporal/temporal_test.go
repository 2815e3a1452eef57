package temporal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestQueriesKeepBuildIDsAsText(t *testing.T) {
	if got, want := quote(`a') OR ('\`), `'a\') OR (\'\\'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if searchable(`a\b`) || searchable(`a"b`) || !searchable("it's") {
		t.Error("only a build ID that every store can match may be called idle")
	}
}

func TestFaultsReadTheSameOnEveryTryAndHoldNoKey(t *testing.T) {
	client := &Client{endpoint: Endpoint{HostPort: "temporal:7233", APIKey: "the-key"}}
	message := func(port, request string) string {
		return client.fault(status.Error(codes.Unavailable, "read tcp 10.1.2.3:"+port+"->10.0.0.9:7233: reset, request "+request+", Bearer the-key")).Message
	}
	first, second := message("40001", "0b7e5c1a-1111-4222-8333-123456789abc"), message("51234", "ffffffff-aaaa-4bbb-8ccc-000000000000")
	if first != second || strings.Contains(first, "the-key") || !strings.Contains(first, "10.0.0.9:7233: reset") {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestAfterThrottlingRolloutsGoBeforeIdleChecks(t *testing.T) {
	var all throttles
	key := throttleKey{"temporal:7233", "shop"}
	all.backOff(key)
	first := all.current[key].length
	for _, c := range []struct {
		elapsed      time.Duration
		urgent, idle error
	}{{0, errBackingOff, errBackingOff}, {time.Hour + time.Minute, nil, errBackingOff}, {4 * time.Hour, nil, nil}} {
		all.current[key] = backOff{time.Now().Add(-c.elapsed), time.Hour}
		if idle, urgent := all.admit(key, Idle), all.admit(key, Urgent); !errors.Is(urgent, c.urgent) || !errors.Is(idle, c.idle) {
			t.Errorf("after %s of an hour's back-off: urgent %v, idle %v", c.elapsed, urgent, idle)
		}
	}
	all.current[key] = backOff{time.Now().Add(-first), first}
	if all.backOff(key); all.current[key].length < 2*first || all.admit(throttleKey{"temporal:7233", "other"}, Idle) != nil {
		t.Error("the back-off must double, and only for that namespace")
	}
}
