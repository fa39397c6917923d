# What the overhead recipes share. Not a recipe by itself.
data:
  data/xbd/train: 0.805
  data/xbd/train-before: 0.18
  data/banepa-north: 0.015
data_resolution_m: 0.46
finer_m: {data/banepa-north: 0.132}
val: data/xbd/val
resolution_m: 0.5
miss_cost: 2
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
known_failures:
  - "`damaged` is the weak class. Most damaged buildings are called undamaged or missed, above all intact roofs in floods."
  - >-
    Most destroyed buildings in the training data were burnt. Fields of wind-blown rubble are found, but their boxes
    do not match the houses that stood there, so counts in them are rough.
  - Small buildings (under about 8 m) and buildings under trees are often missed, and dense blocks are undercounted.
  - Ponds, car parks and heaps of debris are sometimes taken for damaged or destroyed buildings.
  - Damage that cannot be seen from above, and buildings that left no trace, are not found.
  - It has seen almost only satellite imagery of about 0.5 m, mostly of the United States, and no snow.
  - Scores are calibrated on xBD. On other imagery they are usually too low.
