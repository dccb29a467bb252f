# The monolith and the payments service, with payments routed to the service.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../monolith, ../payments]
configMapGenerator:
  - name: banyan
    behavior: replace
    files: [banyan.toml]
    options: { disableNameSuffixHash: true }
