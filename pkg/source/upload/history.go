package upload

import "github.com/decant-project/decant/internal/uploadwire"

// maxMemos bounds how many resumable uploads are remembered.
const maxMemos = 64

// memo is what an upload's ID does not say about it.
type memo struct {
	id       uploadwire.ID
	metadata string
	// failure is why the upload is over, if it is.
	failure *uploadwire.Refusal
}

// history holds the memos of the latest uploads, oldest first.
type history []*memo

// of returns the memo for id, which may be a new one.
func (h *history) of(id uploadwire.ID) *memo {
	for _, known := range *h {
		if known.id == id {
			return known
		}
	}
	*h = append((*h)[max(0, len(*h)+1-maxMemos):], &memo{id: id})
	return (*h)[len(*h)-1]
}
