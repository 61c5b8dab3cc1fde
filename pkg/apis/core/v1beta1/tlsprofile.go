package v1beta1

// TLSSecurityProfile chooses the TLS versions and ciphers to accept.
type TLSSecurityProfile struct {
	// Old for TLS 1.0 and later, Intermediate for 1.2 and later, Modern for 1.3,
	// or Custom for what the custom field says.
	// +optional
	Type TLSProfileType `json:"type,omitempty"`
	// An empty object that may accompany type Old.
	// +nullable
	Old *OldTLSProfile `json:"old,omitempty"`
	// An empty object that may accompany type Intermediate.
	// +nullable
	Intermediate *IntermediateTLSProfile `json:"intermediate,omitempty"`
	// An empty object that may accompany type Modern.
	// +nullable
	Modern *ModernTLSProfile `json:"modern,omitempty"`
	// The versions and ciphers of type Custom.
	// +nullable
	Custom *CustomTLSProfile `json:"custom,omitempty"`
}

// OldTLSProfile has no fields.
type OldTLSProfile struct{}

// IntermediateTLSProfile has no fields.
type IntermediateTLSProfile struct{}

// ModernTLSProfile has no fields.
type ModernTLSProfile struct{}

// CustomTLSProfile is a profile that an admin spells out.
type CustomTLSProfile struct {
	TLSProfileSpec `json:",inline"`
}

// TLSProfileSpec lists what a profile accepts.
type TLSProfileSpec struct {
	// The ciphers for TLS 1.2 and earlier, by their OpenSSL or IANA names. Those
	// that Go does not have are passed over.
	Ciphers []string `json:"ciphers"`
	// The oldest version to accept.
	MinTLSVersion TLSProtocolVersion `json:"minTLSVersion"`
}

// TLSProfileType names a profile.
// +kubebuilder:validation:Enum=Old;Intermediate;Modern;Custom
type TLSProfileType string

// The profiles.
const (
	TLSProfileOldType          TLSProfileType = "Old"
	TLSProfileIntermediateType TLSProfileType = "Intermediate"
	TLSProfileModernType       TLSProfileType = "Modern"
	TLSProfileCustomType       TLSProfileType = "Custom"
)

// TLSProtocolVersion names a version of TLS.
// +kubebuilder:validation:Enum=VersionTLS10;VersionTLS11;VersionTLS12;VersionTLS13
type TLSProtocolVersion string

// The versions of TLS.
const (
	VersionTLS10 TLSProtocolVersion = "VersionTLS10"
	VersionTLS11 TLSProtocolVersion = "VersionTLS11"
	VersionTLS12 TLSProtocolVersion = "VersionTLS12"
	VersionTLS13 TLSProtocolVersion = "VersionTLS13"
)
