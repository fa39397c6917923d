extends: yolov5.yaml
name: gc-yolov5
network: {kind: yolo, ghost: true, cbam: true, bifpn: false, separable: false, anchor_scale: 0.6}
