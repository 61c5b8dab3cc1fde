// Package e2e tests Decant from outside, on the local cluster of test/cluster.
package e2e

import (
	"testing"

	"github.com/decant-project/decant/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
