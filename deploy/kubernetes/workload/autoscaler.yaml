apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: workload
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: workload }
  minReplicas: 2
  # Postgres's max_connections sets this: see docs/deployment.md before raising it.
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 }
