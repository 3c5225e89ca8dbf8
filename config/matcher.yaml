# Parameters of the node, at their defaults. Copy this file, and pass it as `config:=FILE`.
# `locate --config` takes the same file.
# The model and the descriptor settings come from the map, which is the launch argument `map`.
/**:
  ros__parameters:
    # The frame_id of ~/odometry: east, north and up from the origin that `uav-matcher info` shows.
    map_frame: map
    # The frame_id of ~/fix, once a lever arm is set below. Until then it is the image's.
    base_frame: base_link
    # A calibration file to use in place of CameraInfo, which is also the launch argument `camera`:
    # camera: /path/to/camera.yaml
    # auto takes on the camera's QoS; reliable or best_effort insists.
    image_reliability: auto

    localize:
      # Search the map's dense codes too. false searches by DOG+Rot alone, which is slower.
      dense_grid: true
      # Keypoints described per DOG+Rot search. Fewer is faster, and finds fewer fixes.
      max_keypoints: 500
      # Refuse a fix whose own 1σ is larger than this (or than 3 map pixels, if that is more).
      # 0 lets the limit grow with height: a quarter of it, and at least 10 m.
      max_sigma_m: 0.0
      # The accuracy (1σ) of a given pitch and roll.
      tilt_sigma_deg: 2.0
      # The ground's typical slope (1σ), on a map built without --dem. Raise it over hills.
      ground_slope_deg: 2.0

    tracker:
      # Over the ground. A fix that would need more counts as a jump, and needs a second one.
      max_speed_m_s: 50.0
      # Where to look first, until the first fix. 0, 0 is nowhere.
      start_lat: 0.0
      start_lon: 0.0
      # Around that, or around a start position from a topic or the autopilot.
      start_radius_m: 300.0
      # Where the aircraft is known to stand at the first frame. Unlike a start, it is believed.
      # 0 and 0 for nowhere.
      takeoff_lat: 0.0
      takeoff_lon: 0.0
      # Between map fixes, positions end at this sigma. ArduPilot counts any larger one as 100 m.
      max_sigma_m: 100.0

    aircraft:
      # fixed (to the airframe), stabilised (held level, and follows the nose), gimbal (reports its own
      # attitude), or unknown. The tracker fits this and the angles in flight.
      mount: unknown
      # The camera while the aircraft is level: 0, 0, 0 is straight down with the image's top to the
      # nose. Yaw turns it clockwise; pitch then tilts it toward the image's top, and roll to its right.
      mount_yaw_deg: 0.0
      mount_pitch_deg: 0.0
      mount_roll_deg: 0.0
      # The lever arm, from the autopilot to the camera.
      camera_forward_m: 0.0
      camera_left_m: 0.0
      camera_up_m: 0.0
      # Added to an image's stamp to give its capture time: -0.08 if it is stamped 80 ms late.
      time_offset_s: 0.0
      # What the next setting and the terrain model are above: msl, ellipsoid, or unknown, with which
      # no altitude is given out.
      height_datum: unknown
      # The altitude of the ground, for a map built without --dem. With one, leave it at 0.
      ground_altitude_m: 0.0

    mavlink:
      # udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/PORT,BAUD. Empty opens no link.
      endpoint: ""
      # gps_input, global_position_sensor, odometry, or none to only listen. auto is
      # global_position_sensor for PX4, and otherwise gps_input.
      message: auto
      # The autopilot's. Other vehicles are ignored.
      system_id: 1
      # For GPS_INPUT: 0 is ArduPilot's GPS1, and 1 its GPS2.
      gps_id: 0
      # For GLOBAL_POSITION_SENSOR: PX4's EKF2_AGP0_ID.
      sensor_id: 1
      # Open the link on simulated time too. Only for a simulated autopilot.
      in_simulation: false

    runtime:
      # auto, tensorrt, cuda or cpu. A named provider that does not load stops the node.
      provider: auto
      # CPU threads for the network and OpenCV; 0 for all cores.
      threads: 0
      # Half precision on a GPU.
      fp16: true
      # 8-bit integers on a CPU, for speed.
      int8: true
      # The folder for TensorRT's engines.
      engine_cache: ~/.cache/uav_matcher
