apiVersion: v1
kind: Namespace
metadata:
  name: geodet
  labels:
    pod-security.kubernetes.io/enforce: restricted
