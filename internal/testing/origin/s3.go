package origin

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

// The key pair that an S3 accepts, and its buckets. Anyone may read the public one.
const (
	AccessKey     = "TESTACCESSKEY"
	SecretKey     = "test/secret+key"
	PrivateBucket = "private"
	PublicBucket  = "public"
)

// grpcOffset is where the parts of SeaweedFS look for each other, whatever their flags say.
const grpcOffset = 10000

// S3 is a SeaweedFS object store.
type S3 struct{ Address string }

// StartS3 starts a store with two empty buckets.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	dir, ports := t.TempDir(), freePortPairs(t, 4)
	s := &S3{Address: address(ports[3])}
	identities := writeFile(t, dir, "s3.json", fmt.Sprintf(`{"identities": [
  {"name": "owner", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write"]},
  {"name": "anonymous", "actions": ["Read:%s"]}]}`, AccessKey, SecretKey, PublicBucket))
	writeFile(t, dir, "master.toml", "[master.volume_growth]\ncopy_1 = 1\n")
	args := []string{
		"server", "-dir=" + dir, "-ip=" + loopback, "-ip.bind=" + loopback,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64",
		"-volume.max=50", "-volume.minFreeSpace=1MiB", "-volume.preStopSeconds=0",
		"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
	}
	for i, part := range []string{"master", "volume", "filer", "s3"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[i]))
		// SeaweedFS leaves these behind, and has no flag to move them all.
		t.Cleanup(func() {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-%d.sock", part, ports[i]))
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[i]+grpcOffset))
		})
	}
	start(t, dir, func() error { return s.put("/"+PrivateBucket, nil) }, "weed", args...)
	must(t, s.put("/"+PublicBucket, nil))
	return s
}

// freePortPairs returns ports that are free together with their gRPC ports.
func freePortPairs(t testing.TB, count int) (ports []int) {
	t.Helper()
	// Below the range that the kernel hands out, so that no connection takes one meanwhile.
	const first, span = 20000, 2500
	for start, i := rand.N(span), 0; i < span && len(ports) < count; i++ {
		if port := first + (start+i)%span; isFree(port) && isFree(port+grpcOffset) {
			ports = append(ports, port)
		}
	}
	if len(ports) < count {
		t.Fatal("no free ports")
	}
	return ports
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", address(port))
	return err == nil && listener.Close() == nil
}

// Put stores or replaces an object, and returns the path of its URL.
func (s *S3) Put(t testing.TB, bucket, key string, data []byte) string {
	t.Helper()
	path := httpbinding.EscapePath("/"+bucket+"/"+key, false)
	must(t, s.put(path, data))
	return path
}

func (s *S3) put(path string, data []byte) error {
	const unsigned = "UNSIGNED-PAYLOAD"
	request, err := http.NewRequest(http.MethodPut, "http://"+s.Address+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("X-Amz-Content-Sha256", unsigned)
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = true })
	keys := aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey}
	if err := signer.SignHTTP(request.Context(), keys, request, unsigned, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	return send(request)
}
