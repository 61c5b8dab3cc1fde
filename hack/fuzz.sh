#!/usr/bin/env bash
# fuzz.sh DURATION runs every fuzz test for that long. Go fuzzes one at a time.
set -euo pipefail
cd "$(dirname "$0")/.."

grep -rEo --include='*_test.go' '^func Fuzz\w*' . | while IFS=': ' read -r file _ name; do
	echo "$name in ${file%/*}"
	go test "${file%/*}" -run '^$' -fuzz "^$name\$" -fuzzminimizetime 20x -fuzztime "${1:?usage: fuzz.sh DURATION}"
done
