extends: ground-teacher.yaml
name: la-yolov5-ground
description: LA-YOLOv5's BiFPN and separable convolutions on a small ImageNet backbone, for ground-level photos.
network: {kind: yolo, backbone: convnext-atto, cbam: false, head: points, mirror: true}
pretrained: timm/convnext_atto.d2_in1k
teacher: trained/ground-teacher
input_size: 480
augment: {rotate: "no", zoom: [0.563, 1.3], stretch: 0.15, colour: 0.7, sensor: 0.6, mosaic: 0.25}
steps: 2233
learning_rate: 0.002
backbone_rate: 0.2
