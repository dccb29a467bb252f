apiVersion: v1
kind: Service
metadata:
  name: workload
spec:
  selector: { app.kubernetes.io/name: banyan }
  ports:
    - { name: http, port: 8080, targetPort: http }
