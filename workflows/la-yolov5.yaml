extends: overhead.yaml
name: la-yolov5
description: LA-YOLOv5 (Ghost, CBAM, BiFPN, separable convolutions) with an anchor-free head, for overhead imagery.
network: {kind: yolo, head: points, neck_width: 128}
teacher: trained/teacher
resolution_m: 0.42
input_size: 640
steps: 20000
learning_rate: 0.003
compile: true
