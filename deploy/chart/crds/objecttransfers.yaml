---
# Generated from pkg/apis by `make generate`. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: objecttransfers.cdi.kubevirt.io
spec:
  group: cdi.kubevirt.io
  names:
    kind: ObjectTransfer
    listKind: ObjectTransferList
    plural: objecttransfers
    shortNames:
    - ot
    - ots
    singular: objecttransfer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          ObjectTransfer moves a claim or a DataVolume to another namespace or name. The
          PersistentVolume is kept and no data is copied. Whoever may create one may
          move any volume in the cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What to move, and where. It cannot be changed.
            properties:
              parentName:
                description: The transfer that this one is a part of, if any.
                type: string
              source:
                description: The object to move. The transfer waits for it to exist.
                properties:
                  apiVersion:
                    description: Ignored.
                    type: string
                  kind:
                    description: DataVolume or PersistentVolumeClaim.
                    type: string
                  name:
                    description: The object's name.
                    type: string
                  namespace:
                    description: The object's namespace.
                    type: string
                  requiredAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations that the object must have, with these
                      values, before it is moved.
                    type: object
                required:
                - kind
                - name
                - namespace
                type: object
              target:
                description: Its new place. Give a namespace, a name or both.
                properties:
                  name:
                    description: The new name. The default is the source's.
                    type: string
                  namespace:
                    description: The new namespace. The default is the source's.
                    type: string
                type: object
            required:
            - source
            - target
            type: object
          status:
            description: How far the move has come.
            properties:
              conditions:
                description: Complete. Its message says what the move is waiting for.
                items:
                  description: ObjectTransferCondition is one aspect of an ObjectTransfer's
                    state.
                  properties:
                    lastHeartbeatTime:
                      description: When the status, reason or message last changed.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Complete.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              data:
                additionalProperties:
                  type: string
                description: Decant's working notes. They are cleared when the move
                  is complete.
                type: object
              phase:
                description: Pending, Running, Complete, or Error, which is retried.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
