# Each worker gets one GPU, and four threads so that reading keeps it fed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: DaskCluster}
    patch: |-
      - {op: replace, path: /spec/worker/spec/containers/0/image, value: "geodet:0.2.0-cuda"}
      - {op: replace, path: /spec/worker/spec/containers/0/args/0, value: --nthreads=4}
      - op: replace
        path: /spec/worker/spec/containers/0/resources
        value:
          requests: {cpu: "4", memory: 8Gi, nvidia.com/gpu: "1"}
          limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: "1"}
      - op: add
        path: /spec/worker/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  - target: {kind: DaskAutoscaler}
    patch: |-
      - {op: replace, path: /spec/maximum, value: 4}
