{{- if .Values.scale.enabled }}
{{ include "node-optimizer.grant" (list . "scale" (include "node-optimizer.scaleNamespace" .)) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [autoscaler-config, node-optimizer-scale]
    verbs: [get]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  {{- if not .Values.dryRun }}
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-optimizer-scale]
    verbs: [update]
  {{- end }}
{{- end }}
