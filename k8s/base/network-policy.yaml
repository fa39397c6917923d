# Every pod of the namespace. What no rule here allows is denied.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: geodet
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
      ports: &dask [{port: 8786}, {port: 8789}]
  egress:
    - to:
        - podSelector: {}
      ports: *dask
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: # Imagery on the web and in S3, but nothing in private or link-local networks.
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
# The scheduler's HTTP API has no password and can retire workers, so only the operator reaches it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: geodet-scheduler
spec:
  podSelector:
    matchLabels: {dask.org/component: scheduler}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
      ports: [{port: 8787}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: geodet-api
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: geodet-api}
  policyTypes: [Ingress]
  ingress:
    - from: # Label the namespaces of the ingress controller and of Prometheus.
        - namespaceSelector:
            matchLabels: {geodet/api-client: "true"}
      ports: [{port: 8000}]
