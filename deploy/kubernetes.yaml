# The sweeper as a sidecar. Replace the image and the graph, and create the secret:
#   kubectl create secret generic agent --from-literal=DATABASE_URL=... --from-literal=PAGE_TOKEN=... \
#     --from-literal=SLACK_URL=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: sweeper
data:
  sweeper.yaml: |
    version: 1
    database:
      dsn: ${DATABASE_URL}
    http: {listen: "0.0.0.0:9464", token: "${PAGE_TOKEN}"}
    resume: {timeout: 60s, workers: 2}
    graphs:
      agent: {import: "my_agent.graph:graph"}
    receivers:
      approvers: {url: "${SLACK_URL}"}
    policies:
      - name: approvals
        match: {type: payment_approval}
        steps:
          - {after: 4h, action: remind, notify: approvers}
          - {after: 2d, action: reject, preset: timeout, never_run: [pay], notify: approvers}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 2  # the sweepers share the work by themselves
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 90  # more than resume.timeout, so that a run can finish its step
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: my-agent:1.0
          envFrom: [{secretRef: {name: agent}}]
          ports: [{name: http, containerPort: 8000}]
        - name: sweeper
          image: my-agent:1.0  # the agent's own image with this package added, so the graphs are the same
          command: [sweeper, run, -c, /etc/sweeper/sweeper.yaml]
          envFrom: [{secretRef: {name: agent}}]
          ports: [{name: metrics, containerPort: 9464}]
          # No readiness or startup probe: a pod is ready only when all its containers are, so either would
          # take the agent out of service on the sweeper's account. Alert on the metrics instead.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: "1", memory: 768Mi}  # the daemon, and each worker with your graphs' imports
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sweeper, mountPath: /etc/sweeper, readOnly: true}  # no subPath, or edits never arrive
      volumes:
        - name: sweeper
          configMap: {name: sweeper}
