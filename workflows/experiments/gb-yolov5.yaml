extends: yolov5.yaml
name: gb-yolov5
network: {kind: yolo, ghost: true, cbam: false, bifpn: true, separable: false, anchor_scale: 0.6}
