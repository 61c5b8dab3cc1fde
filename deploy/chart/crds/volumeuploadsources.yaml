---
# Generated from pkg/apis by `make generate`. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumeuploadsources.cdi.kubevirt.io
spec:
  group: cdi.kubevirt.io
  names:
    kind: VolumeUploadSource
    listKind: VolumeUploadSourceList
    plural: volumeuploadsources
    singular: volumeuploadsource
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          VolumeUploadSource lets every claim of its namespace that names it in
          dataSourceRef take an upload.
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
            description: How to treat what is uploaded. It cannot be changed.
            properties:
              contentType:
                description: '"kubevirt", the default, for one disk image, or "archive"
                  for a tar to unpack.'
                type: string
              preallocation:
                description: Whether to reserve every block of the disk. The default
                  is the CDIConfig's.
                type: boolean
            type: object
          status:
            description: 'Always empty: progress shows on each claim.'
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
