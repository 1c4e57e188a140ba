# The namespace and permissions of the privileged pods that reboot and upgrade hosts. Needs act.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: CronJob, name: node-optimizer}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value: {name: NODEOPT_HOST_NAMESPACE, value: "node-optimizer-host"}
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value:
          name: NODEOPT_HOST_IMAGE
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['host-image']"}}
      - op: copy
        from: /spec/jobTemplate/spec/template/spec/containers/0/image
        path: /spec/jobTemplate/spec/template/metadata/annotations/host-image
# Through the annotation, `images:` in your own kustomization renames the host pods' image too.
configurations:
  - images.yaml
