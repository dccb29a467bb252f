# What any Banyan process needs. ../monolith and ../payments each make one of these, and
# name it outright: with `nameSuffix`, Kustomize points both autoscalers at the same Deployment.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, autoscaler.yaml, disruption-budget.yaml]
components: [../image]
