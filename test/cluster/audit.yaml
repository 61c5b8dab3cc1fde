# log/audit.log gets one line for each write that Decant's server makes.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:cdi:decant"]
    verbs: [create, update, patch, delete, deletecollection]
  - level: None
