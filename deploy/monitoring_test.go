package deploy

import (
	"testing"

	"github.com/decant-project/decant/internal/testing/tool"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	tool.Run(t, "promtool", "check", "rules", "monitoring/alerts.yaml")
	tool.Run(t, "promtool", "test", "rules", "monitoring/alerts_test.yaml")
}
