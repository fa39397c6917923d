extends: overhead.yaml
name: la-yolov5-distilled
description: The first stage of la-yolov5. It is not shipped.
network: {kind: yolo, head: points, neck_width: 128, mirror: true}
teacher: trained/teacher
resolution_m: 0.36
augment: {zoom: [0.617, 1.243], colour: 0.85, paste: 0.3}
input_size: 1024
favour: {damaged: 3}
steps: 5722
learning_rate: 0.003
compile: true
