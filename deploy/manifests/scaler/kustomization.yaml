# `scale --every 1m` on its own, with no power over nodes. Set `namespace:` in
# your own kustomization to where the Deployments are, and add a `nameSuffix:`
# if you install it in several.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
