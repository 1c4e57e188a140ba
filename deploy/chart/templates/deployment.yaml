{{- if eq .Values.kind "Deployment" }}
apiVersion: apps/v1
kind: Deployment
{{ include "node-optimizer.metadata" (list . "" .Release.Namespace) }}
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "node-optimizer.labels" . | nindent 6 }}
  template:
    {{- include "node-optimizer.pod" . | nindent 4 }}
{{- end }}
