extends: yolov5.yaml
name: g-yolov5
network: {kind: yolo, ghost: true, cbam: false, bifpn: false, separable: false, anchor_scale: 0.6}
