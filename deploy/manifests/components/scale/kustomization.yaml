# Scales the Deployments of the namespace node-optimizer before each plan. Needs act.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: CronJob, name: node-optimizer}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value: {name: NODEOPT_SCALE, value: "true"}
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/env/-
        value: {name: NODEOPT_SCALE_NAMESPACE, value: "node-optimizer"}
