// Package openapi holds the generated schemas of the aggregated API's kinds.
package openapi
