apiVersion: batch/v1
kind: Job
metadata:
  name: banyan-migrate
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: { app.kubernetes.io/name: banyan, app.kubernetes.io/component: migrate }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: banyan
          args: [migrate]
          # No ConfigMap: it is not there before the first release, and is the old release's after.
          envFrom:
            - secretRef: { name: banyan }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { cpu: "1", memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
