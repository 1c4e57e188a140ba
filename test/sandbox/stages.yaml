# What KWOK does in place of a kubelet. steering.go names the annotations.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/not-ready"]', operator: DoesNotExist}
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox.node-optimizer.io/start-delay"]'}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: {{ Now | Quote }}, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-not-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/not-ready"]', operator: Exists}
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["False"]}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "False", reason: KubeletNotReady, lastHeartbeatTime: {{ Now | Quote }}, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox.node-optimizer.io/start-delay"]'}
  next:
    statusTemplate: |
      {{ $now := Now | Quote }}
      {{ $ready := true }}
      {{ with .metadata.annotations }}{{ if index . "sandbox.node-optimizer.io/not-ready" }}{{ $ready = false }}{{ end }}{{ end }}
      phase: Running
      startTime: {{ $now }}
      podIP: {{ PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace | Quote }}
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
      {{ if $ready }}
      - {type: Ready, status: "True", lastTransitionTime: {{ $now }} }
      {{ else }}
      - {type: Ready, status: "False", reason: Steered, lastTransitionTime: {{ $now }} }
      {{ end }}
      {{ range .spec.readinessGates }}
      - {type: {{ .conditionType | Quote }}, status: "True", lastTransitionTime: {{ $now }} }
      {{ end }}
      containerStatuses:
      {{ range .spec.containers }}
      - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: {{ $ready }}, restartCount: 0, state: {running: {startedAt: {{ $now }} } } }
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-turn-unready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/not-ready"]', operator: Exists}
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: In, values: ["True"]}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "False", reason: Steered, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-turn-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/not-ready"]', operator: DoesNotExist}
    - {key: '.status.conditions.[] | select(.type == "Ready") | .reason', operator: In, values: [Steered]}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", reason: "", lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-complete}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/run-for"]', operator: Exists}
    - {key: .status.phase, operator: In, values: [Running]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox.node-optimizer.io/run-for"]'}
  next:
    statusTemplate: |
      phase: Succeeded
      conditions:
      - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }} }
      containerStatuses:
      {{ range .spec.containers }}
      - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, reason: Completed, finishedAt: {{ Now | Quote }} } } }
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stop}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: '.metadata.annotations["sandbox.node-optimizer.io/stuck"]', operator: DoesNotExist}
    # KWOK deletes by name. Reacting to its own deletion could hit a StatefulSet's new pod.
    - {key: '.metadata.deletionGracePeriodSeconds | tostring', operator: NotIn, values: ["0"]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["sandbox.node-optimizer.io/stop-delay"]'}
  next:
    delete: true
