extends: ../overhead.yaml
name: yolov5
network: {kind: yolo, ghost: false, cbam: false, bifpn: false, separable: false, anchor_scale: 0.6}
input_size: 512
crop: 256
outline_weight: 0
steps: 700
learning_rate: 0.004
