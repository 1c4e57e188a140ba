{{- if eq .Values.kind "CronJob" }}
apiVersion: batch/v1
kind: CronJob
{{ include "node-optimizer.metadata" (list . "" .Release.Namespace) }}
spec:
  schedule: {{ .Values.cronJob.schedule | quote }}
  timeZone: {{ .Values.cronJob.timeZone | quote }}
  suspend: {{ .Values.cronJob.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      # The next run recovers whatever this one leaves.
      backoffLimit: 0
      # Five minutes past the run's own deadline, for a pod that hangs or never starts.
      activeDeadlineSeconds: {{ add .Values.deadlineMinutes 5 | mul 60 }}
      template:
        {{- include "node-optimizer.pod" . | nindent 8 }}
{{- end }}
