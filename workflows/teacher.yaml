extends: overhead.yaml
name: teacher
description: A large, slow network with ImageNet features. It is not shipped; the overhead models learn from it.
network: {kind: yolo, backbone: convnext-tiny, cbam: false, separable: false, neck_width: 128, head: points}
pretrained: timm/convnext_tiny.in12k_ft_in1k
augment: {zoom: [0.72, 1.7], colour: 0.85, paste: 0.3}
compile: true
steps: 3598
learning_rate: 0.0012
backbone_rate: 0.2
