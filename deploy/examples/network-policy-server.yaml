# Lets only kube-apiserver and Prometheus reach the API port, and anyone the
# upload proxy. Put in your control plane's addresses and Prometheus's namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: decant
  namespace: cdi
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: decant, app.kubernetes.io/component: server}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{port: api}]
    from:
    - ipBlock: {cidr: 192.0.2.0/24}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  - ports: [{port: upload}]
  egress:
  - ports: [{port: 443}, {port: 6443}]
    to:
    - ipBlock: {cidr: 192.0.2.0/24}
  - ports: [{port: 8443}]
    to:
    - namespaceSelector: {}
      podSelector:
        matchExpressions: [{key: decant.io/worker, operator: Exists}]
