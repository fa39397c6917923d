extends: yolov5.yaml
name: b-yolov5
network: {kind: yolo, ghost: false, cbam: false, bifpn: true, separable: false, anchor_scale: 0.6}
