{{- if .Values.longhorn.enabled }}
{{ include "node-optimizer.grant" (list . "longhorn" "") }}
rules:
  - apiGroups: [longhorn.io]
    resources: [nodes, volumes, replicas, shards, settings]
    verbs: [list]
  {{- if not .Values.dryRun }}
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [patch, delete]
  {{- end }}
{{- end }}
