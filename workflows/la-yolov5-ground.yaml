extends: ground-teacher.yaml
name: la-yolov5-ground
description: LA-YOLOv5's BiFPN and separable convolutions on a small ImageNet backbone, for ground-level photos.
network: {kind: yolo, backbone: convnext-atto, cbam: false, head: points}
pretrained: timm/convnext_atto.d2_in1k
teacher: trained/ground-teacher
steps: 3200
learning_rate: 0.002
backbone_rate: 0.2
