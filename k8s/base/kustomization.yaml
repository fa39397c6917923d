apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: geodet
resources:
  - namespace.yaml
  - volumes.yaml
  - cluster.yaml
  - api.yaml
  - network-policy.yaml
