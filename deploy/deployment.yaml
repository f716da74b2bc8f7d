apiVersion: apps/v1
kind: Deployment
metadata:
  name: dryfit
spec:
  replicas: 1 # unsaved work, uploads and results live in the pod's memory
  selector:
    matchLabels: {app.kubernetes.io/name: dryfit}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dryfit}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: dashboard
        image: dryfit
        ports:
        - {name: http, containerPort: 8501}
        envFrom:
        - configMapRef: {name: dryfit}
        - secretRef: {name: dryfit}
        resources:
          # Every worker at its limit, and 2Gi for the pages: a container past its own limit is killed whole.
          requests: {cpu: "2", memory: 8Gi}
          limits: {memory: 8Gi}
        startupProbe:
          httpGet: {path: /_stcore/health, port: http}
          periodSeconds: 2
          failureThreshold: 60
        readinessProbe:
          httpGet: {path: /_stcore/health, port: http}
          timeoutSeconds: 10
        livenessProbe:
          httpGet: {path: /_stcore/health, port: http}
          periodSeconds: 30
          timeoutSeconds: 10
          failureThreshold: 6
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
