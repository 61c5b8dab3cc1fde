#!/bin/sh
# Regenerates everything that derives from the types in pkg/apis.
set -eu
cd "$(dirname "$0")/.."

raw=$(mktemp -d)
trap 'rm -rf "$raw"' EXIT

tool() { go tool -modfile hack/tools/go.mod "$@"; }

tool controller-gen object paths=./pkg/apis/...
tool controller-gen crd paths=./pkg/apis/core/... output:crd:dir="$raw"
go run ./hack/apigen "$raw" deploy/chart/crds docs/api.md
