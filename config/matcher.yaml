# Parameters of the node, at their defaults. Copy this file, and pass it as `config:=FILE`.
# The model and the descriptor settings come from the map, which is the launch argument `map`.
/**:
  ros__parameters:
    # The frame_id of ~/odometry: east, north and up from the origin that `uav-matcher info` shows.
    map_frame: map

    localize:
      # Search the map's dense grid too. false keeps to plain DOG+Rot, which finds fewer fixes.
      dense_grid: true
      # Keypoints described per DOG+Rot search. Fewer is faster, and finds fewer fixes.
      max_keypoints: 500
      # Refuse a fix whose own 1σ is larger than this (or than 3 map pixels, if that is more).
      max_sigma_m: 10.0
      # The accuracy (1σ) of a given pitch and roll. The node is given none.
      tilt_sigma_deg: 2.0
      # The ground's typical slope (1σ), on a map built without --dem. Raise it over hills.
      ground_slope_deg: 2.0

    runtime:
      # auto, tensorrt, cuda or cpu. A named provider that does not load stops the node.
      provider: auto
      # CPU threads for the network and OpenCV; 0 for all cores.
      threads: 0
