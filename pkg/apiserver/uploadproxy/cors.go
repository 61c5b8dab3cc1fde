package uploadproxy

import (
	"net/http"
	"strings"

	"github.com/emicklei/go-restful/v3"

	"github.com/decant-project/decant/internal/uploadwire"
)

var exposedHeaders = strings.Join([]string{
	"Location",
	uploadwire.HeaderResumable, uploadwire.HeaderVersion, uploadwire.HeaderExtension,
	uploadwire.HeaderOffset, uploadwire.HeaderLength, uploadwire.HeaderMetadata,
	uploadwire.HeaderDigest, uploadwire.HeaderReason,
}, ", ")

// allowAnyOrigin lets a page from anywhere upload. That is safe because the one
// credential is a token, which no browser attaches by itself.
func allowAnyOrigin(req *restful.Request, resp *restful.Response, chain *restful.FilterChain) {
	header := resp.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Expose-Headers", exposedHeaders)
	if req.Request.Method != http.MethodOptions || req.HeaderParameter("Access-Control-Request-Method") == "" {
		chain.ProcessFilter(req, resp)
		return
	}
	header.Set("Access-Control-Allow-Methods", "GET, HEAD, POST, PATCH, DELETE, OPTIONS")
	// A wildcard would not cover Authorization.
	header["Access-Control-Allow-Headers"] = req.Request.Header.Values("Access-Control-Request-Headers")
	header.Set("Access-Control-Max-Age", "7200")
	header.Set("Vary", "Access-Control-Request-Headers")
	resp.WriteHeader(http.StatusNoContent)
}
