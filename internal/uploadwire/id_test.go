package uploadwire

import (
	"strings"
	"testing"
)

func TestIDBelongsToOneClaimAndLength(t *testing.T) {
	id := NewID("claim", 1234, "")
	if !id.For("claim") || id.Length() != 1234 {
		t.Errorf("%s is not 1234 bytes for its own claim", id)
	}
	for name, other := range map[string]ID{
		"another claim's": NewID("other", 1234, ""),
		"another length":  "2" + id[1:],
		"cut":             id[:len(id)-1],
		"with a path":     ID(strings.Replace(string(id), "-", "-../", 1)),
		"no bytes":        NewID("claim", 0, ""),
		"empty":           "",
	} {
		if other.For("claim") {
			t.Errorf("%s: %q is accepted", name, other)
		}
	}
}

func TestOnlyAKeyRepeatsAnID(t *testing.T) {
	keyed, random := NewID("claim", 1, "key"), NewID("claim", 1, "")
	if keyed != NewID("claim", 1, "key") || keyed == NewID("claim", 1, "other") || random == NewID("claim", 1, "") {
		t.Errorf("%s should come again for its key alone, and %s never", keyed, random)
	}
}

func TestParseCount(t *testing.T) {
	for text, want := range map[string]bool{"0": true, "9223372036854775807": true, "9223372036854775808": false, "": false, "-1": false, "+1": false, "1.0": false, "0x1": false} {
		if _, ok := ParseCount(text); ok != want {
			t.Errorf("ParseCount(%q) gives %v", text, ok)
		}
	}
}
