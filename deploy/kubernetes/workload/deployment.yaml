apiVersion: apps/v1
kind: Deployment
metadata:
  name: workload
spec:
  # No `replicas`: the autoscaler owns that number, and each apply would reset it.
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  # As long as the grace period, so that a rollout has one pod stopping at a time, and no more
  # than two pods' connections over the autoscaler's maximum.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: banyan }
  template:
    metadata:
      labels: { app.kubernetes.io/name: banyan }
    spec:
      # Longer than server.unready_seconds and server.drain_seconds together.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: banyan }
      containers:
        - name: banyan
          image: banyan
          args: [serve]
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - secretRef: { name: banyan }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { cpu: "2", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # The folder: a file that is mounted by `subPath` is never updated.
            - { name: config, mountPath: /etc/banyan, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: banyan }
        - name: scratch
          emptyDir: { sizeLimit: 2Gi }
