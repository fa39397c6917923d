# What the overhead recipes share. Not a recipe by itself.
data:
  data/xbd/train: 0.805
  data/xbd/train-before: 0.18
  data/banepa-north: 0.015
data_resolution_m: 0.46
val: data/xbd/val
resolution_m: 0.5
balance: 0.5
augment: {zoom: [0.72, 1.45], colour: 0.85, paste: 0.3}
crop: 448
optimiser: muon
outline_weight: 1.0
licence: CC-BY-NC-SA-4.0
training_data: >-
  337 scenes of xBD (Gupta et al. 2019; imagery from the Maxar Open Data Program; CC BY-NC-SA 4.0), from before and
  after ten disasters, and half of a drone mosaic of Banepa, Nepal (HOTOSM, CC BY 4.0; footprints by OpenStreetMap
  contributors, ODbL). Because of xBD's licence, the weights are for non-commercial use only.
