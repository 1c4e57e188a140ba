# Holds the lock of kube-system/kured during reboots and upgrades. Needs act.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
