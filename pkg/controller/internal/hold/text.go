package hold

import (
	"strings"
	"unicode"
)

// Text fits a message that quotes others into a condition or an event: one line, printable, of bounded length.
func Text(message string) string {
	const longest = 1000 // An event's note holds 1024 bytes.
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
