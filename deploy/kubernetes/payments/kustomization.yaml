# The payments service, beside a running monolith. It gets no requests until the routing says so.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../workload]
labels:
  - pairs: { app.kubernetes.io/component: payments }
    includeSelectors: true
patches:
  - target: { name: workload }
    patch: |
      - { op: replace, path: /metadata/name, value: banyan-payments }
  - target: { kind: HorizontalPodAutoscaler }
    patch: |
      - { op: replace, path: /spec/scaleTargetRef/name, value: banyan-payments }
  - target: { kind: Deployment }
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args
        value: [serve, --only, payments, --peer, "http://banyan:8080"]
