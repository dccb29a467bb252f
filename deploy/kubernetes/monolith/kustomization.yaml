apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../workload]
labels:
  - pairs: { app.kubernetes.io/component: monolith }
    includeSelectors: true
patches:
  - target: { name: workload }
    patch: |
      - { op: replace, path: /metadata/name, value: banyan }
  - target: { kind: HorizontalPodAutoscaler }
    patch: |
      - { op: replace, path: /spec/scaleTargetRef/name, value: banyan }
configMapGenerator:
  - name: banyan
    files: [banyan.toml]
    # Under a constant name a change reaches the running pods, and does not replace them.
    options: { disableNameSuffixHash: true }
