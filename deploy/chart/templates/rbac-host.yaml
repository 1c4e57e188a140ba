{{- if or .Values.reboots.enabled .Values.upgrades.enabled }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.host.namespace | quote }}
  labels:
    {{- include "node-optimizer.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
---
{{ include "node-optimizer.grant" (list . "host" .Values.host.namespace) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reboot-checks]
    verbs: [get{{ if not .Values.dryRun }}, update{{ end }}]
  {{- if not .Values.dryRun }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  # Whoever may create a pod here is root on every node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, deletecollection]
  {{- end }}
{{- end }}
