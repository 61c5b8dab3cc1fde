# These policies keep a removal of Decant from deleting volumes. kube-apiserver
# enforces them with no pod running. The server applies them when it starts, and
# they are in neither the manifest nor the chart, so that they outlive both.
# It puts its own namespace wherever "cdi" stands in quotes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: decant-keep-definitions
  labels: {app.kubernetes.io/name: decant, app.kubernetes.io/component: guard}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: ["*"]
      resources: [customresourcedefinitions]
      operations: [DELETE]
  # The whole group stays together: KubeVirt stalls if it finds DataVolumes without their sibling kinds.
  matchConditions:
  - name: ours
    expression: oldObject.metadata.name.endsWith('.cdi.kubevirt.io') && oldObject.metadata.name.split('.').size() == 4
  validations:
  - expression: oldObject.metadata.?annotations[?'decant.io/allow-deletion'].orValue('') == 'true'
    reason: Forbidden
    message: >-
      kept on purpose: deleting Decant's definitions deletes every DataVolume, and its claim and data with it.
      To do that, first annotate the definition with decant.io/allow-deletion=true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: decant-keep-definitions
  labels: {app.kubernetes.io/name: decant, app.kubernetes.io/component: guard}
spec:
  policyName: decant-keep-definitions
  validationActions: [Deny]
---
# The manifest holds Decant's namespace, where someone may keep volumes too. The
# policy runs once for each claim there, so an empty namespace can be deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: decant-keep-namespace
  labels: {app.kubernetes.io/name: decant, app.kubernetes.io/component: guard}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: PersistentVolumeClaim}
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [namespaces]
      resourceNames: ["cdi"]
      operations: [DELETE]
  validations:
  - expression: oldObject.metadata.?annotations[?'decant.io/allow-deletion'].orValue('') == 'true'
    reason: Forbidden
    messageExpression: >-
      'kept on purpose: the namespace holds claim ' + params.metadata.name +
      '. To delete both, first annotate the namespace with decant.io/allow-deletion=true'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: decant-keep-namespace
  labels: {app.kubernetes.io/name: decant, app.kubernetes.io/component: guard}
spec:
  policyName: decant-keep-namespace
  validationActions: [Deny]
  paramRef:
    namespace: "cdi"
    selector: {}
    parameterNotFoundAction: Allow
