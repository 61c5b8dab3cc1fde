# A golden image in a namespace of its own, which the group "tenants" may clone
# through a DataSource. Repoint the DataSource when there is a newer image.
apiVersion: v1
kind: Namespace
metadata:
  name: golden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenants-may-clone
  namespace: golden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cdi.kubevirt.io:clone-sourcer
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: tenants
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: server-1
  namespace: golden
  annotations:
    cdi.kubevirt.io/storage.bind.immediate.requested: "true"
spec:
  source:
    http:
      url: https://images.example.com/server.qcow2
  storage:
    resources:
      requests:
        storage: 10Gi
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataSource
metadata:
  name: server
  namespace: golden
spec:
  source:
    pvc:
      namespace: golden
      name: server-1
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: DataVolume
metadata:
  name: from-datasource
spec:
  sourceRef:
    kind: DataSource
    namespace: golden
    name: server
  storage: {}
