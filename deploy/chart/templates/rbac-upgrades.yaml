{{- if .Values.upgrades.enabled }}
{{ include "node-optimizer.grant" (list . "upgrades" "") }}
rules:
  - apiGroups: [node-optimizer.io]
    resources: [nodeupgrades]
    verbs: [get, list]
  {{- if not .Values.dryRun }}
  - apiGroups: [node-optimizer.io]
    resources: [nodeupgrades]
    verbs: [create, update]
  - apiGroups: [node-optimizer.io]
    resources: [nodeupgrades/status]
    verbs: [update]
  {{- end }}
{{- end }}
