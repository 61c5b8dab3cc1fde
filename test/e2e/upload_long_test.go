package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decant-project/decant/internal/testing/long"
	"github.com/decant-project/decant/internal/testing/tool"
	cdiv1 "github.com/decant-project/decant/pkg/apis/core/v1beta1"
	"github.com/decant-project/decant/test/internal/rig"
)

// kube-apiserver ends ordinary requests after a minute. Resuming would hide that, so it must not happen.
func TestUploadThroughAPIServerForMinutes(t *testing.T) {
	long.Only(t)
	t.Parallel()
	const rate, seconds = 128 << 10, 130
	ns, disk := rig.NewNamespace(t), uploadNoise(1, rate*seconds)
	server, err := url.Parse(ns.Config.Host)
	rig.Must(t, err)
	link := rig.NewLink(t, server.Host, rate)
	uploadTarget(ns, rig.Block)
	start := time.Now()
	upload := pluginRun(ns, 0, "upload", "v", rig.TempFile(t, disk), "--via-apiserver", "--server", link.URL, "--tls-server-name", server.Hostname())
	if took := time.Since(start); took < 2*time.Minute || strings.Contains(upload.printed(), "Trying again") {
		t.Errorf("one request did not last over two minutes; all of them took %v", took)
	}
	ns.Holds("v", disk)
}

func TestUploadTokenExpires(t *testing.T) {
	long.Only(t)
	t.Parallel()
	ns, disk := rig.NewNamespace(t), uploadNoise(2, rig.MiB)
	u := uploadTarget(ns, rig.Block)
	u.client.Timeout = 8 * time.Minute
	rest, answer := u.begin(nil, len(disk))
	sent := 0
	// The upload that began in time goes on, at a few bytes a second.
	rig.Within(t, 6*time.Minute, func() error {
		time.Sleep(5 * time.Second)
		_, err := rest.Write(disk[sent : sent+16])
		rig.Must(t, err)
		sent += 16
		return rig.Says(u.send(http.MethodHead, "/v1beta1/upload-async", nil).header.Get("Decant-Reason"), "expired")
	})
	u.expect(u.post(disk), http.StatusUnauthorized, "expired")
	_, err := rest.Write(disk[sent:])
	rig.Must(t, err)
	rig.Must(t, rest.Close())
	u.expect(<-answer, http.StatusOK)
	ns.Succeeds("v")
	ns.Holds("v", disk)
}

// uploadServerMemory sums the anonymous memory of the server processes, in bytes.
func uploadServerMemory(t *testing.T) (total int) {
	files, err := filepath.Glob("/proc/[0-9]*/status")
	rig.Must(t, err)
	server := regexp.MustCompile(`(?s)^Name:\s+decant\n.*\nRssAnon:\s+(\d+) kB`)
	for _, file := range files {
		status, _ := os.ReadFile(file) // its process may have ended
		if found := server.FindSubmatch(status); found != nil {
			kiB, _ := strconv.Atoi(string(found[1]))
			total += kiB << 10
		}
	}
	if total == 0 {
		t.Fatal("no server process was found")
	}
	return total
}

func TestUploadsAtOnceTakeLittleMemory(t *testing.T) {
	long.Only(t)
	rig.Serial(t)
	ns, disk := rig.NewNamespace(t), uploadNoise(3, 128*rig.MiB)
	uploaders := make([]*uploader, 10)
	for i := range uploaders {
		ns.Create(rig.DataVolume(fmt.Sprint("v", i), rig.Upload(), rig.Block, rig.Size("128Mi")))
	}
	_, replica := uploadReplica(ns)
	for i := range uploaders {
		ns.AwaitPhase(fmt.Sprint("v", i), cdiv1.UploadReady)
		uploaders[i] = newUploader(ns, fmt.Sprint("v", i))
		uploaders[i].url = "https://" + replica
	}

	before := uploadServerMemory(t)
	peak, answers, done := before, make([]uploadAnswer, len(uploaders)), make(chan struct{})
	var group sync.WaitGroup
	for i, u := range uploaders {
		group.Go(func() { answers[i] = u.post(disk) })
	}
	go func() {
		group.Wait()
		close(done)
	}()
	for running := true; running; peak = max(peak, uploadServerMemory(t)) {
		select {
		case <-done:
			running = false
		case <-time.After(100 * time.Millisecond):
		}
	}
	t.Logf("ten uploads added %.1f MiB to the servers' %.1f MiB", float64(peak-before)/rig.MiB, float64(before)/rig.MiB)
	if peak-before > 64*rig.MiB {
		t.Error("that is more than 64 MiB")
	}
	for i, u := range uploaders {
		u.expect(answers[i], http.StatusOK)
		ns.Succeeds(fmt.Sprint("v", i))
		ns.Holds(fmt.Sprint("v", i), disk)
	}
}

// This installs the last commit. Its dependencies come from this machine's module cache.
func TestPluginInstallsFromGit(t *testing.T) {
	long.Only(t)
	t.Parallel()
	root, err := tool.Root()
	rig.Must(t, err)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		tool.Unavailable(t, "this is not a git checkout")
	}
	output := func(program string, args ...string) string {
		return string(bytes.TrimSpace(tool.Run(t, program, args...)))
	}
	module, bin := output("go", "list", "-m"), t.TempDir()
	startProgram(t, tool.Path(t, "go"), []string{
		"GOBIN=" + bin, "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOSUMDB=off", "GONOPROXY=" + module,
		"GOPROXY=file://" + filepath.Join(output("go", "env", "GOMODCACHE"), "cache/download"),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "-C", bin, "install", module+"/cmd/kubectl-decant@"+output("git", "rev-parse", "HEAD")).ends(0)

	ns, disk := rig.NewNamespace(t), rig.Disk(61, 4*rig.MiB)
	rig.Must(t, os.WriteFile(filepath.Join(bin, "disk.raw"), disk, 0o600))
	for _, args := range [][]string{{"--version"}, {"upload", "v", "disk.raw", "-n", ns.Name}} {
		startProgram(t, tool.Path(t, "env"), nil, append([]string{"-C", bin, "PATH=" + bin, tool.Path(t, "kubectl"), "decant"}, args...)...).ends(0)
	}
	ns.Holds("v", disk)
}
