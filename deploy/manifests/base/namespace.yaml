apiVersion: v1
kind: Namespace
metadata:
  name: node-optimizer
  labels:
    pod-security.kubernetes.io/enforce: restricted
