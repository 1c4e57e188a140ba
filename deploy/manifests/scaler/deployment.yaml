apiVersion: apps/v1
kind: Deployment
metadata: {name: node-optimizer-scaler, namespace: default}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: node-optimizer-scaler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-optimizer-scaler}
    spec:
      serviceAccountName: node-optimizer-scaler
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node-optimizer
          image: node-optimizer:0.1.0
          args: [scale, --every=1m]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
