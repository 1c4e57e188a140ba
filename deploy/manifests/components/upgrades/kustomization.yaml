# Advances NodeUpgrade resources. Needs act and host.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - crd.yaml
patches:
  - target: {kind: CronJob, name: node-optimizer}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value: {name: NODEOPT_UPGRADES, value: "true"}
