extends: ../ssd-cae.yaml
name: ssd-scratch
pretrained: null
augment: {mirror: false, rotate: "no", zoom: [1, 1], stretch: 0, colour: 0, sensor: 0}
steps: 700
