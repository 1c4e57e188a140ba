{{- if and .Values.kured.enabled (not .Values.dryRun) }}
{{ include "node-optimizer.grant" (list . "kured" .Values.kured.namespace) }}
rules:
  # kured's lock is an annotation. An admission policy keeps the patch off the spec.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [{{ .Values.kured.name | quote }}]
    verbs: [patch]
{{- end }}
