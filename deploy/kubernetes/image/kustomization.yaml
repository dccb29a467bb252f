# The one place that names the image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - name: banyan
    newName: registry.example.com/banyan
    newTag: 0.1.0
