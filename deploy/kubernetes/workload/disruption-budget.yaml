apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: workload
spec:
  maxUnavailable: 1
  # A database outage makes every pod unready, and should not also stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: banyan }
