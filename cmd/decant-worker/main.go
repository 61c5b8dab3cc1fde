// Command decant-worker moves a disk image's bytes, in a pod or by hand.
package main

import (
	"os"

	"github.com/decant-project/decant/internal/workercli"
)

func main() { os.Exit(workercli.Main(os.Args[1:])) }
