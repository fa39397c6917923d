extends: overhead.yaml
name: swift
description: A small residual backbone under LA-YOLOv5's BiFPN, for overhead imagery. It runs in 8 bits on a CPU.
network: {kind: yolo, backbone: residual, cbam: false, separable: false, neck_width: 64, head: points}
teacher: trained/teacher
int8: true
steps: 7959
learning_rate: 0.003
compile: true
