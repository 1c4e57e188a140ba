{{/* The pod that the CronJob and the Deployment share. */}}
{{- define "node-optimizer.pod" -}}
{{- $loop := eq .Values.kind "Deployment" -}}
metadata:
  labels:
    {{- include "node-optimizer.labels" . | nindent 4 }}
    # A mesh sidecar would keep a Job from ending, and could stop before the undo does.
    sidecar.istio.io/inject: "false"
    {{- with .Values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    linkerd.io/inject: disabled
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
    descheduler.alpha.kubernetes.io/prefer-no-eviction: "true"
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "node-optimizer.name" . }}
  restartPolicy: {{ ternary "Always" "Never" $loop }}
  # Giving nodes back after SIGTERM takes at most 90 s.
  terminationGracePeriodSeconds: 120
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  affinity:
    nodeAffinity:
      # A run sets this label on its own node, so that the next run can take that node.
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - key: node-optimizer.io/step-aside
                operator: DoesNotExist
  nodeSelector:
    {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 4 }}
  {{- with .Values.tolerations }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.priorityClassName }}
  priorityClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.imagePullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: node-optimizer
      image: {{ include "node-optimizer.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - run
      env:
        - name: NODEOPT_DRY_RUN
          value: {{ .Values.dryRun | quote }}
        - name: NODEOPT_POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NODEOPT_POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
{{- end }}
