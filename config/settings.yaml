# Every setting, at its default. Pass a copy as `--config FILE`; leave out what you do not change.

# Read by build-map, and stored in the map.
descriptor:
  # A shipped model, slim (also if empty) or full; or an ONNX file, relative to this one.
  model: ""
  # three_quantile (256 bits), median (128 bits: a smaller map, and fewer matches), or asv_2m
  # (384 bits, which needs the pooling asv_1m).
  code: three_quantile
  # The scales to describe a keypoint at; each costs as much time. `calibrate` fits them. An even
  # range can also be written as {smallest: 1.48, largest: 2.83, count: 2}.
  patch_scales: [1.48, 2.83]
  # How their descriptors become one: mean, weighted, asv_1s or asv_1m. See docs/calibration.md.
  pooling: mean
  # What describes one scale: hardnet or sift.
  base: hardnet
map:
  # The map's pixel. Coarser imagery keeps its own.
  pixel_m: 0.5
  # How far off the imagery may lie (1σ per axis). It is part of every fix's covariance.
  georeference_sigma_m: 5.0

# Read by locate.
localize:
  # Search the map's dense grid too. false keeps to plain DOG+Rot, which finds fewer fixes.
  dense_grid: true
  # Keypoints described per DOG+Rot search. Fewer is faster, and finds fewer fixes.
  max_keypoints: 500
  # Refuse a fix whose own 1σ is larger than this (or than 3 map pixels, if that is more).
  max_sigma_m: 10.0
  # The accuracy (1σ) of a listing's pitch and roll.
  tilt_sigma_deg: 2.0
  # The ground's typical slope (1σ), on a map built without --dem. Raise it over hills.
  ground_slope_deg: 2.0

# Read by both.
runtime:
  # auto, tensorrt, cuda or cpu. A named provider that does not load is an error.
  provider: auto
  # CPU threads for the network and OpenCV; 0 for all cores.
  threads: 0
