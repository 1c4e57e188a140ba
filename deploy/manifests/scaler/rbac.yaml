apiVersion: v1
kind: ServiceAccount
metadata: {name: node-optimizer-scaler, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: node-optimizer-scaler, namespace: default}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [autoscaler-config], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [node-optimizer-scale], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps, events], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [update]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: node-optimizer-scaler, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: node-optimizer-scaler}
subjects:
  - {kind: ServiceAccount, name: node-optimizer-scaler, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: node-optimizer-scaler}
rules:
  # To see which nodes are being drained.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-optimizer-scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-optimizer-scaler}
subjects:
  - {kind: ServiceAccount, name: node-optimizer-scaler, namespace: default}
