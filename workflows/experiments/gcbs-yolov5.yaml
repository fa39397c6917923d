extends: yolov5.yaml
name: gcbs-yolov5
network: {kind: yolo, ghost: true, cbam: true, bifpn: true, separable: true, anchor_scale: 0.6}
