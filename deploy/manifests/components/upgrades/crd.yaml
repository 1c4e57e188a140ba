# Generated from deploy/chart by `make manifests`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeupgrades.node-optimizer.io
spec:
  group: node-optimizer.io
  scope: Cluster
  names:
    kind: NodeUpgrade
    listKind: NodeUpgradeList
    plural: nodeupgrades
    singular: nodeupgrade
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Upgraded, type: integer, jsonPath: .status.upgraded}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Image, type: string, jsonPath: .spec.image, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            NodeUpgrade brings nodes to a Kubernetes version in place. Its image
            runs as root on each of them, so whoever may write one controls those nodes.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [version, image]
              properties:
                version:
                  description: The version that each kubelet must report, such as v1.34.3 or v1.34.3+k3s1.
                  type: string
                  maxLength: 64
                  pattern: '^v?(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3})){2}([-+][0-9A-Za-z.+-]+)?$'
                image:
                  description: The image that upgrades a host. It runs privileged, with the host's root at /host.
                  type: string
                  maxLength: 512
                  pattern: '^[A-Za-z0-9][A-Za-z0-9._:/@-]*$'
                args:
                  description: Arguments for the image's entrypoint. No shell sees them.
                  type: array
                  maxItems: 64
                  items: {type: string, maxLength: 1024}
                nodeSelector:
                  description: The nodes to upgrade, by label. Empty selects all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                nodeNames:
                  description: If set, only these of the selected nodes.
                  type: array
                  items: {type: string}
                workersPerRun:
                  description: The most workers that one run upgrades, one after another.
                  type: integer
                  minimum: 1
                  default: 1
                retry:
                  description: Any change of the spec resumes a failed upgrade. Raise this to change nothing else.
                  type: integer
                  minimum: 0
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                phase:
                  description: Refused is judged anew by each run. Failed and Complete hold until the spec changes.
                  type: string
                  enum: [Progressing, Refused, Failed, Complete]
                message: {type: string}
                nodes:
                  description: How many nodes are selected.
                  type: integer
                upgraded:
                  description: How many of them report the version.
                  type: integer
                failedNode: {type: string}

