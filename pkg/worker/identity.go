package worker

// Every connection to a worker is mutual TLS under the CA for workers.
const (
	// Port is where a worker with keys listens.
	Port = 8443
	// ProgressPath answers a GET from the control plane with Progress as JSON.
	ProgressPath = "/progress"
	// PeerPath takes a PUT from the control plane of what Job.PeerFile is about to hold, so that a copy need not wait for the kubelet.
	PeerPath = "/peer"

	// CertFile is the worker's certificate in Job.KeysDir, good for serving and as a client.
	CertFile = "tls.crt"
	// KeyFile is that certificate's key.
	KeyFile = "tls.key"
	// CAFile holds the CAs that the worker's peers must descend from.
	CAFile = "ca.crt"

	// ControlPlaneName is the DNS name in the server's client certificate.
	ControlPlaneName = "control-plane.decant.internal"
)

// Name is the DNS name in the certificate of the worker of one kind for one claim.
func Name(kind Kind, claimUID string) string {
	return string(kind) + "." + claimUID + ".worker.decant.internal"
}
