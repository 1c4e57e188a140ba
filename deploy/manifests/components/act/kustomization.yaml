# Turns dry-run mode off, and grants what draining and removing nodes needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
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
                      - {name: NODEOPT_DRY_RUN, value: "false"}
