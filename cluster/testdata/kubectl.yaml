apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-11-28T09:00:00Z"
    labels:
      cloud.google.com/gke-nodepool: main
      kubernetes.io/hostname: n1
      topology.kubernetes.io/zone: europe-west1-b
    name: n1
    resourceVersion: "81723"
    uid: uid-n1
  spec:
    providerID: gce://demo/europe-west1-b/n1
  status:
    allocatable:
      cpu: 15890m
      memory: 59824Mi
      pods: "110"
    capacity:
      cpu: "16"
      memory: 64Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-11-28T09:00:00Z"
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: Ready
    images:
    - names:
      - registry.example/shop/web:1.24.3
      sizeBytes: 73400320
    nodeInfo:
      bootID: boot-1
      kubeletVersion: v1.34.3
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
      example.com/note: SECRET-note, größer ✓
      kubectl.kubernetes.io/last-applied-configuration: |
        {"env":[{"name":"KEY","value":"SECRET-applied"}]}
    creationTimestamp: "2026-11-28T09:00:00Z"
    generateName: web-5d9c7b6f48-
    labels:
      app: web
      app.kubernetes.io/name: web
      app.kubernetes.io/version: 1.24.3
      pod-template-hash: 5d9c7b6f48
    name: web-5d9c7b6f48-x7k2p
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-5d9c7b6f48
      uid: uid-web-5d9c7b6f48
    resourceVersion: "81723"
    uid: uid-web-5d9c7b6f48-x7k2p
  spec:
    containers:
    - args:
      - --password=SECRET-arg
      command:
      - /bin/SECRET-command
      env:
      - name: DATABASE_URL
        value: SECRET-database_url-0123456789abcdef
      - name: CACHE_URL
        value: SECRET-cache_url-0123456789abcdef
      - name: API_KEY
        value: SECRET-api_key-0123456789abcdef
      - name: LOG_LEVEL
        value: SECRET-log_level-0123456789abcdef
      - name: REGION
        value: SECRET-region-0123456789abcdef
      - name: QUEUE_URL
        value: SECRET-queue_url-0123456789abcdef
      - name: OTEL_EXPORTER_OTLP_ENDPOINT
        value: SECRET-otel_exporter_otlp_endpoint-0123456789abcdef
      - name: OTEL_RESOURCE_ATTRIBUTES
        value: SECRET-otel_resource_attributes-0123456789abcdef
      - name: FEATURE_FLAGS
        value: SECRET-feature_flags-0123456789abcdef
      - name: SESSION_KEY
        value: SECRET-session_key-0123456789abcdef
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: token
            name: SECRET-name
      image: registry.example/shop/web:1.24.3
      imagePullPolicy: IfNotPresent
      livenessProbe:
        failureThreshold: 3
        httpGet:
          path: /SECRET-path
          port: 8080
          scheme: HTTP
        periodSeconds: 10
        successThreshold: 1
        timeoutSeconds: 1
      name: web
      ports:
      - containerPort: 8080
        hostPort: 8080
        name: http
        protocol: TCP
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /SECRET-path
          port: 8080
          scheme: HTTP
        periodSeconds: 10
        successThreshold: 1
        timeoutSeconds: 1
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 250m
          memory: 512Mi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        runAsNonRoot: true
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /cache
        name: cache
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    dnsPolicy: ClusterFirst
    imagePullSecrets:
    - name: SECRET-pull
    initContainers:
    - args:
      - --password=SECRET-arg
      command:
      - /bin/SECRET-command
      env:
      - name: DATABASE_URL
        value: SECRET-database_url-0123456789abcdef
      - name: CACHE_URL
        value: SECRET-cache_url-0123456789abcdef
      - name: API_KEY
        value: SECRET-api_key-0123456789abcdef
      - name: LOG_LEVEL
        value: SECRET-log_level-0123456789abcdef
      - name: REGION
        value: SECRET-region-0123456789abcdef
      - name: QUEUE_URL
        value: SECRET-queue_url-0123456789abcdef
      - name: OTEL_EXPORTER_OTLP_ENDPOINT
        value: SECRET-otel_exporter_otlp_endpoint-0123456789abcdef
      - name: OTEL_RESOURCE_ATTRIBUTES
        value: SECRET-otel_resource_attributes-0123456789abcdef
      - name: FEATURE_FLAGS
        value: SECRET-feature_flags-0123456789abcdef
      - name: SESSION_KEY
        value: SECRET-session_key-0123456789abcdef
      - name: TOKEN
        valueFrom:
          secretKeyRef:
            key: token
            name: SECRET-name
      image: registry.example/shop/proxy:1.24.3
      imagePullPolicy: IfNotPresent
      livenessProbe:
        failureThreshold: 3
        httpGet:
          path: /SECRET-path
          port: 8080
          scheme: HTTP
        periodSeconds: 10
        successThreshold: 1
        timeoutSeconds: 1
      name: proxy
      readinessProbe:
        failureThreshold: 3
        httpGet:
          path: /SECRET-path
          port: 8080
          scheme: HTTP
        periodSeconds: 10
        successThreshold: 1
        timeoutSeconds: 1
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 100m
          memory: 128Mi
      restartPolicy: Always
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        runAsNonRoot: true
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /cache
        name: cache
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    nodeName: n1
    restartPolicy: Always
    schedulerName: default-scheduler
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    topologySpreadConstraints:
    - labelSelector:
        matchLabels:
          app: web
      maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    volumes:
    - emptyDir: {}
      name: cache
    - name: keys
      secret:
        secretName: SECRET-volume
    - csi:
        driver: secrets-store.csi.k8s.io
        volumeAttributes:
          token: SECRET-attribute
      name: vault
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: PodReadyToStartContainers
    - lastProbeTime: null
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: Ready
    - lastProbeTime: null
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-11-28T09:00:00Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - allocatedResources:
        cpu: 250m
        memory: 512Mi
      containerID: containerd://3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f
      image: registry.example/shop/web:1.24.3
      imageID: registry.example/shop/web@sha256:a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1
      lastState: {}
      name: web
      ready: true
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 250m
          memory: 512Mi
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-11-28T09:00:00Z"
      volumeMounts:
      - mountPath: /cache
        name: cache
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    hostIP: 10.0.0.7
    initContainerStatuses:
    - allocatedResources:
        cpu: 100m
        memory: 128Mi
      containerID: containerd://3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f3f
      image: registry.example/shop/proxy:1.24.3
      imageID: registry.example/shop/proxy@sha256:a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1
      lastState: {}
      name: proxy
      ready: true
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 100m
          memory: 128Mi
      restartCount: 0
      started: true
      state:
        running:
          startedAt: "2026-11-28T09:00:00Z"
      volumeMounts:
      - mountPath: /cache
        name: cache
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-x7k2p
        readOnly: true
    phase: Running
    podIP: 10.8.1.23
    qosClass: Burstable
    startTime: "2026-11-28T09:00:00Z"
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    creationTimestamp: "2026-11-28T09:00:00Z"
    name: all
    namespace: shop
    resourceVersion: "81723"
    uid: uid-all
  spec:
    maxUnavailable: 25%
    selector: {}
  status:
    disruptionsAllowed: 1
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata:
    creationTimestamp: "2026-11-28T09:00:00Z"
    name: fast
    resourceVersion: "81723"
    uid: uid-fast
  parameters:
    password: SECRET-parameter
  provisioner: disk.example.com
- apiVersion: v1
  kind: Secret
  metadata:
    creationTimestamp: "2026-11-28T09:00:00Z"
    name: keys
    namespace: shop
    resourceVersion: "81723"
    uid: uid-keys
  stringData:
    token: SECRET-data
- apiVersion: longhorn.io/v1beta2
  kind: Node
  metadata:
    creationTimestamp: "2026-11-28T09:00:00Z"
    name: n9
    namespace: longhorn-system
    resourceVersion: "81723"
    uid: uid-n9
  spec:
    taints: 7
kind: List
metadata:
  resourceVersion: ""
