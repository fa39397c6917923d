extends: yolov5.yaml
name: c-yolov5
network: {kind: yolo, ghost: false, cbam: true, bifpn: false, separable: false, anchor_scale: 0.6}
