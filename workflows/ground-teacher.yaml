name: ground-teacher
description: A large network with ImageNet features. It is not shipped; la-yolov5-ground learns from it.
view: ground
network: {kind: yolo, backbone: convnext-tiny, cbam: false, separable: false, neck_width: 128, head: points}
pretrained: timm/convnext_tiny.in12k_ft_in1k
resolution_m: null
input_size: 416
crop: 416
data: {data/ground/train: 1}
val: data/ground/val
augment: {rotate: "no", zoom: [0.65, 1.5], stretch: 0.15, colour: 0.7, sensor: 0.6, mosaic: 0.25}
optimiser: muon
steps: 1000
batch: 24
learning_rate: 0.001
backbone_rate: 0.1
licence: other
training_data: >-
  629 ground-level photos. All debris and collapse boxes, and many of the others, are model-labelled and checked by
  no person. The rest derive from masks drawn by people: Dais et al. 2021 (GPL-3.0) and MDMCS (doi
  10.17632/6x4dzzrs2h.2, CC BY 4.0). Intact houses are from Ahmed and Moustafa 2016, and some photos from CrSpEE (Bai,
  Sezen and Yilmaz; MIT). Many photos come from the web with no stated licence, and served only for training and
  evaluation. Treat the weights as for non-commercial use.
known_failures:
  - >-
    The test set has 211 boxes, most of them model-labelled, so the figures say how well it agrees with rough labels,
    give or take about 0.05. They are no measure of structural safety.
  - Hairline cracks are under-labelled in training and often missed. Joints, cables and shadows can pass for cracks.
  - Debris and collapse are often confused. Old stone streets, outside stairs and branches have passed for a collapse.
  - Scores are calibrated on only 64 boxes.
