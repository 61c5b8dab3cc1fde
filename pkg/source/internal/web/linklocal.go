package web

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/decant-project/decant/internal/fault"
	"github.com/decant-project/decant/internal/names"
)

const proxyLookupTimeout = 2 * time.Second

var (
	// nodeOnly is where a cloud hands out the node's identity: the link-local
	// ranges, and the few metadata services that live outside them.
	nodeOnly = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"),
		netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("fd00:ec2::/64"),      // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),   // Google
		netip.MustParsePrefix("100.100.100.200/32"), // Alibaba
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// refuseLinkLocal fails if any of the addresses leads to a node's own services.
func refuseLinkLocal(addresses ...netip.Addr) error {
	for _, address := range addresses {
		plain := address.WithZone("").Unmap()
		if nat64.Contains(plain) {
			plain, _ = netip.AddrFromSlice(plain.AsSlice()[12:])
		}
		if slices.ContainsFunc(nodeOnly, func(prefix netip.Prefix) bool { return prefix.Contains(plain) }) {
			return fault.Errorf(fault.Access, "%s is a link-local or metadata address, which a source may not use "+
				"unless an administrator sets the annotation %s on the CDI resource", address, names.AllowLinkLocal)
		}
	}
	return nil
}

// guardDial judges the very address that is about to be dialled, so a name
// that resolves differently the second time gains nothing.
func guardDial(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return refuseLinkLocal(target.Addr())
}

// guardProxy judges a host that the proxy will dial on our behalf. A name that
// only the proxy can resolve is left to the proxy.
func guardProxy(choose proxyFunc) proxyFunc {
	var allowed sync.Map
	return func(request *http.Request) (*url.URL, error) {
		proxy, err := choose(request)
		host := request.URL.Hostname()
		if _, known := allowed.Load(host); known || proxy == nil || err != nil {
			return proxy, err
		}
		if err := refuseLinkLocal(resolve(request.Context(), host)...); err != nil {
			return nil, err
		}
		allowed.Store(host, true)
		return proxy, nil
	}
}

func resolve(ctx context.Context, host string) []netip.Addr {
	if address, ok := literalAddress(host); ok {
		return []netip.Addr{address}
	}
	ctx, cancel := context.WithTimeout(ctx, proxyLookupTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return addresses
}

// literalAddress also reads the octal, hexadecimal and short forms of IPv4
// addresses, which Go refuses but a proxy written in C accepts.
func literalAddress(host string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address, true
	}
	parts := strings.Split(strings.TrimSuffix(host, "."), ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}
