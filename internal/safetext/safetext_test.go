package safetext

import "testing"

func TestHostileText(t *testing.T) {
	const hostile = "a\x1b[2J\n\t\u202eé"
	for _, c := range []struct{ got, want string }{
		{Line(hostile), "a [2J   é"},
		{Mask(hostile), "a?[2J\n\t?é"},
		{Escape(hostile), `a\x1b[2J` + "\n" + `\t\u202eé`},
		{Clip("aé", 2), "a"},
		{Clip("aé", 3), "aé"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
