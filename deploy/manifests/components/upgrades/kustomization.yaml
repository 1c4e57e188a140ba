# Advances NodeUpgrade resources. Needs act and host.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - crd.yaml
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: node-optimizer, namespace: node-optimizer}
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                containers:
                  - name: node-optimizer
                    env:
                      - {name: NODEOPT_UPGRADES, value: "true"}
