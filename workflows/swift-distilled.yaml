extends: overhead.yaml
name: swift-distilled
description: The first stage of swift. It is not shipped.
network: {kind: yolo, backbone: residual, cbam: false, separable: false, neck_width: 64, head: points}
teacher: trained/teacher
int8: true
steps: 7959
learning_rate: 0.003
compile: true
