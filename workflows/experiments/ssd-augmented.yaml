extends: ssd-pretrained.yaml
name: ssd-augmented
augment: {rotate: quarters, zoom: [0.8, 1.4], stretch: 0, colour: 0.5, sensor: 0.5}
