---
# Generated from pkg/apis by `make generate`. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cdiconfigs.cdi.kubevirt.io
spec:
  group: cdi.kubevirt.io
  names:
    kind: CDIConfig
    listKind: CDIConfigList
    plural: cdiconfigs
    singular: cdiconfig
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          CDIConfig shows the settings in effect to every user. There is one, named
          "config". Change settings in spec.config of the CDI resource.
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
            description: |-
              A copy of the CDI resource's spec.config, for as long as that resource has
              the annotation cdi.kubevirt.io/configAuthority.
            properties:
              dataVolumeTTLSeconds:
                description: |-
                  If 0 or more, a DataVolume is deleted this long after it succeeds, and its
                  claim is kept. By default none is.
                format: int32
                type: integer
              featureGates:
                description: |-
                  HonorWaitForFirstConsumer lets a volume wait for its first pod on late-binding
                  storage. DataVolumeClaimAdoption lets a DataVolume take over a claim of its
                  name. Other gates have no effect.
                items:
                  type: string
                type: array
              filesystemOverhead:
                description: How much larger than its disk a Filesystem claim is made.
                properties:
                  global:
                    description: The fraction for classes with no entry of their own.
                      The default is "0.06".
                    pattern: ^(0(\.\d{1,3})?|1)$
                    type: string
                  storageClass:
                    additionalProperties:
                      description: Percent is a fraction from "0" to "1" with at most
                        three decimals.
                      pattern: ^(0(\.\d{1,3})?|1)$
                      type: string
                    description: The fraction for each StorageClass named.
                    type: object
                type: object
              imagePullSecrets:
                description: The pull secrets of worker pods, looked up in each pod's
                  namespace.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
              importProxy:
                description: The HTTP proxy through which imports are downloaded.
                properties:
                  HTTPProxy:
                    description: The proxy's URL for http sources.
                    type: string
                  HTTPSProxy:
                    description: The proxy's URL for https sources.
                    type: string
                  noProxy:
                    description: Hosts, domains and CIDR ranges to reach directly,
                      separated by commas.
                    type: string
                  trustedCAProxy:
                    description: A ConfigMap in Decant's own namespace with PEM certificates
                      that imports also trust.
                    type: string
                type: object
              insecureRegistries:
                description: Registries, as host or host:port, that may be reached
                  without verified TLS.
                items:
                  type: string
                type: array
              logVerbosity:
                description: Accepted, and without effect.
                format: int32
                type: integer
              podResourceRequirements:
                description: |-
                  The resources of worker pods. The defaults are requests of 100m CPU and 60M
                  of memory, and limits of 750m and 600M; each is replaced separately.
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims,
                      that are used by this container.

                      This field depends on the
                      DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: |-
                            Name must match the name of one entry in pod.spec.resourceClaims of
                            the Pod where this field is used. It makes that resource available
                            inside a container.
                          type: string
                        request:
                          description: |-
                            Request is the name chosen for a request in the referenced claim.
                            If empty, everything from the claim is made available, otherwise
                            only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Limits describes the maximum amount of compute resources allowed.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Requests describes the minimum amount of compute resources required.
                      If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                      otherwise to an implementation-defined value. Requests cannot exceed Limits.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                type: object
              preallocation:
                description: Whether to reserve every block of a disk whose DataVolume
                  does not say.
                type: boolean
              scratchSpaceStorageClass:
                description: |-
                  The StorageClass of the temporary volume for an image that cannot be
                  converted in one pass. The default is the target's class.
                type: string
              tlsSecurityProfile:
                description: The TLS versions and ciphers to accept. The default is
                  Intermediate.
                properties:
                  custom:
                    description: The versions and ciphers of type Custom.
                    nullable: true
                    properties:
                      ciphers:
                        description: |-
                          The ciphers for TLS 1.2 and earlier, by their OpenSSL or IANA names. Those
                          that Go does not have are passed over.
                        items:
                          type: string
                        type: array
                      minTLSVersion:
                        description: The oldest version to accept.
                        enum:
                        - VersionTLS10
                        - VersionTLS11
                        - VersionTLS12
                        - VersionTLS13
                        type: string
                    required:
                    - ciphers
                    - minTLSVersion
                    type: object
                  intermediate:
                    description: An empty object that may accompany type Intermediate.
                    nullable: true
                    type: object
                  modern:
                    description: An empty object that may accompany type Modern.
                    nullable: true
                    type: object
                  old:
                    description: An empty object that may accompany type Old.
                    nullable: true
                    type: object
                  type:
                    description: |-
                      Old for TLS 1.0 and later, Intermediate for 1.2 and later, Modern for 1.3,
                      or Custom for what the custom field says.
                    enum:
                    - Old
                    - Intermediate
                    - Modern
                    - Custom
                    type: string
                type: object
              uploadProxyURLOverride:
                description: |-
                  The address at which clients reach the upload proxy. The default is the
                  host of an Ingress that leads to it.
                type: string
              webhookPvcRendering:
                description: |-
                  Whether claims labelled cdi.kubevirt.io/applyStorageProfile are completed
                  when they are created. The default is Enabled.
                enum:
                - Enabled
                - Disabled
                type: string
            type: object
          status:
            description: The settings with their defaults filled in.
            properties:
              defaultPodResourceRequirements:
                description: The resources of worker pods.
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims,
                      that are used by this container.

                      This field depends on the
                      DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: |-
                            Name must match the name of one entry in pod.spec.resourceClaims of
                            the Pod where this field is used. It makes that resource available
                            inside a container.
                          type: string
                        request:
                          description: |-
                            Request is the name chosen for a request in the referenced claim.
                            If empty, everything from the claim is made available, otherwise
                            only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Limits describes the maximum amount of compute resources allowed.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Requests describes the minimum amount of compute resources required.
                      If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                      otherwise to an implementation-defined value. Requests cannot exceed Limits.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                type: object
              filesystemOverhead:
                description: The filesystem overhead, with an entry for every StorageClass.
                properties:
                  global:
                    description: The fraction for classes with no entry of their own.
                      The default is "0.06".
                    pattern: ^(0(\.\d{1,3})?|1)$
                    type: string
                  storageClass:
                    additionalProperties:
                      description: Percent is a fraction from "0" to "1" with at most
                        three decimals.
                      pattern: ^(0(\.\d{1,3})?|1)$
                      type: string
                    description: The fraction for each StorageClass named.
                    type: object
                type: object
              imagePullSecrets:
                description: The pull secrets of worker pods.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
              importProxy:
                description: The HTTP proxy through which imports are downloaded.
                properties:
                  HTTPProxy:
                    description: The proxy's URL for http sources.
                    type: string
                  HTTPSProxy:
                    description: The proxy's URL for https sources.
                    type: string
                  noProxy:
                    description: Hosts, domains and CIDR ranges to reach directly,
                      separated by commas.
                    type: string
                  trustedCAProxy:
                    description: A ConfigMap in Decant's own namespace with PEM certificates
                      that imports also trust.
                    type: string
                type: object
              preallocation:
                description: Whether every block of a disk is reserved by default.
                type: boolean
              scratchSpaceStorageClass:
                description: The StorageClass of temporary volumes, if one is set
                  and exists.
                type: string
              uploadProxyCA:
                description: 'Never set: Decant does not read an Ingress''s TLS Secret.'
                type: string
              uploadProxyURL:
                description: 'Where clients reach the upload proxy: the override,
                  else an Ingress''s host.'
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
