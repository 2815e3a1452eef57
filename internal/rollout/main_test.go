package rollout_test

import (
	"testing"

	"github.com/rollcall/rollcall/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }
