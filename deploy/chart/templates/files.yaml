{{- with .Values.files }}
apiVersion: v1
kind: ConfigMap
{{ include "node-optimizer.metadata" (list $ "files" $.Release.Namespace) }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
