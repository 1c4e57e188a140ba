{{- if .Values.longhorn.enabled }}
{{ include "node-optimizer.grant" (list . "longhorn" .Values.longhorn.namespace) }}
rules:
  - apiGroups: [longhorn.io]
    resources: [nodes, volumes, replicas, shards, settings]
    verbs: [get, list, watch]
  {{- if not .Values.dryRun }}
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [patch, delete]
  {{- end }}
{{- end }}
