# Every parameter at its default. Copy this file, keep what you change, and pass it as config:=FILE.
# Launch arguments of the same names override it.

/**/depth:
  ros__parameters:
    # Folder with the model.safetensors of facebook/dinov2-small, or for the large model dinov2-large. Empty: use the hub.
    encoder: ""
    # auto uses a GPU if torch can. Allowed: auto, cpu, cuda.
    device: "auto"
    # CPU threads for the network. 0: one a core. Allowed: 0 to 256.
    threads: 0
    # large (for GPUs), rendered (Apache-2.0), a folder written by pretrain, or a DPT or Depth Anything checkpoint by folder or hub name. Empty: the default model.
    model: ""
    # Folder of learned domains. One that does not exist yet is empty.
    bank: "~/.local/share/adaptive_depth_ros/bank"
    # dssp selects a learned domain for each frame. dorn also adapts on the stream. Allowed: dssp, dorn.
    method: "dssp"
    # Size of the network's input: speed against detail. Allowed: fast, balanced, accurate.
    quality: "balanced"
    # Use this domain for every frame; base uses none. Empty: select per frame.
    domain: ""
    # Select among these domains only, separated by commas. Empty: all.
    domains: ""
    # prompts is the DSSP paper's Eq. 19, for comparison only. auto is centres, but Eq. 19 among the domains of preset paper. Allowed: auto, centres, prompts.
    selection: "auto"
    # newest runs old domains under the latest shared prompt, as in the paper, and forgets. auto does so among the domains of preset paper. Allowed: auto, own, newest.
    shared_prompt: "auto"
    # On a CPU, auto is ONNX Runtime with int8, or bfloat16 for the large model where the CPU has it. torch is the slower float32 reference. Allowed: auto, torch.
    runtime: "auto"
    # auto takes metres from the robot's motion wherever there is odometry. Allowed: auto, off.
    motion: "auto"
    # The camera's height over the ground in metres, if TF has no ground frame. 0: not given. Allowed: 0 to 100.
    camera_height: 0.0
    # Degrees that the camera looks down, with camera_height. auto: from TF, else the picture.
    camera_pitch: "auto"
    # auto gives no depth where the lens is covered, smeared or blinded. Allowed: auto, off.
    covers: "auto"
    # Under dorn: online keeps each update, and offline starts every frame afresh. Allowed: online, offline, off.
    adapt: "online"
    # Updates a frame when adapt is offline. Allowed: 1 to 64.
    adapt_steps: 8
    # unguarded drops the guard; paper also takes the literal losses. Both can ruin depth. Allowed: guarded, unguarded, paper.
    adapt_preset: "guarded"
    # What dorn learns from: geometry, or the paper's smoothness, entropy and order, separated by commas; or none. Empty: geometry; offline or under paper, the paper's three.
    adapt_losses: ""
    # Adam's rate on the paper's losses. Allowed: 1e-08 to 0.1.
    adapt_rate: 1e-05
    # A PointCloud2, LaserScan or depth image to anchor depth to.
    range_topic: ""
    # Range points used a frame, at most. Allowed: 1 to 2048.
    range_points: 128
    # The range sensor's pose in the camera's optical frame, as 'x y z qx qy qz qw'. Empty: TF.
    range_extrinsic: ""
    # Seconds added to the range sensor's stamps to put them on the camera's clock. 0: found from when they arrive. Allowed: -1e+10 to 1e+10.
    range_time_offset: 0.0
    # Factor for a range sensor that breaks the ROS units (metres; 16-bit: mm). Allowed: 0.0001 to 10000.
    range_scale: 1.0
    # Image topic, raw or compressed. Empty: a bag's only camera; live, /camera/image_raw.
    image_topic: ""
    # CameraInfo topic. Empty: camera_info beside the image topic.
    info_topic: ""
    # A camera_calibration YAML file, used instead of CameraInfo.
    calibration: ""
    # Horizontal field of view in degrees, used instead of CameraInfo. 0: not given. Allowed: 0 to 170.
    hfov: 0.0
    # Whether images are raw (K and D apply) or rectified (P applies). auto: rectified if the topic's name says rect. Allowed: auto, raw, rectified.
    images: "auto"
    # The images are an off-centre crop: believe a principal point far from the middle.
    cropped: false
    # The eye to use of a side-by-side stereo picture. Intrinsics and mask are then that eye's. Allowed: both, left, right.
    half: "both"
    # Degrees clockwise that turn the picture upright. auto reads the camera's roll from TF. Allowed: auto, 0, 90, 180, 270.
    rotate: "auto"
    # Hides the robot's own body: a PNG in which black hides, or polygons 'x,y x,y x,y; ...'.
    mask: ""
    # The camera's optical frame, if its images name another.
    frame_id: ""
    # A TF frame on the floor with z up, or none. Empty: base_footprint, if TF has it.
    ground_frame: ""
    # Odometry topic. Empty: odom, the only one, or else /tf.
    odom_topic: ""
    # Names of several cameras, separated by commas. NAME.SETTING then sets one's own.
    cameras: ""
    # The bag being replayed, whose camera topics are then the input.
    bag: ""
    # Configure and activate without a lifecycle manager.
    autostart: true
    # Subscribe to images reliably. A best-effort camera will not connect then.
    reliable_input: false
    # Pick up changes to the bank at once. If false, only on ~/reload.
    watch_bank: true
    # The cloud takes every Nth pixel. 0: about 20,000 points. Allowed: 0 to 64.
    cloud_stride: 0
    # The scan's frame, with x forward and z up. Empty: the image's, without _optical.
    scan_frame: ""
    # The frame of a rig's merged scan and obstacles. Empty: base_footprint, else base_link.
    base_frame: ""
    # A camera whose last frame is so many seconds older than another's leaves its sector unknown. Allowed: 0.01 to 60.
    rig_timeout: 1.0
    # How far the scan reaches, in metres. Allowed: 0.5 to 80.
    scan_range: 5.0
    # The robot passes under what is higher, in metres over the floor. Allowed: 0.1 to 20.
    scan_top: 2.0

/**/trainer:
  ros__parameters:
    # The bag or frame folder to learn from. Separate several with ';'.
    bag: ""
    # The name of the domain to learn.
    domain: ""
    # quick suits one short bag; thorough trains longer and more gently on more frames; paper is the literal DSSP method. Allowed: quick, thorough, paper.
    preset: "quick"
    # Judge the domain on this recording. Empty: on held-back stretches.
    validate: ""
    # auto labels a bag that has no depth sensor from its odometry. Allowed: auto, off.
    motion: "auto"
    # Store the domain even if it does not beat what is in use.
    force: false
    # The data's source and licence, stored in the domain.
    terms: ""
    # Folder with the model.safetensors of facebook/dinov2-small, or for the large model dinov2-large. Empty: use the hub.
    encoder: ""
    # auto uses a GPU if torch can. Allowed: auto, cpu, cuda.
    device: "auto"
    # CPU threads for the network. 0: one a core. Allowed: 0 to 256.
    threads: 0
    # large (for GPUs), rendered (Apache-2.0), a folder written by pretrain, or a DPT or Depth Anything checkpoint by folder or hub name. Empty: the default model.
    model: ""
    # Folder of learned domains. One that does not exist yet is empty.
    bank: "~/.local/share/adaptive_depth_ros/bank"
    # Image topic, raw or compressed. Empty: a bag's only camera; live, /camera/image_raw.
    image_topic: ""
    # CameraInfo topic. Empty: camera_info beside the image topic.
    info_topic: ""
    # A camera_calibration YAML file, used instead of CameraInfo.
    calibration: ""
    # Horizontal field of view in degrees, used instead of CameraInfo. 0: not given. Allowed: 0 to 170.
    hfov: 0.0
    # Whether images are raw (K and D apply) or rectified (P applies). auto: rectified if the topic's name says rect. Allowed: auto, raw, rectified.
    images: "auto"
    # The images are an off-centre crop: believe a principal point far from the middle.
    cropped: false
    # The eye to use of a side-by-side stereo picture. Intrinsics and mask are then that eye's. Allowed: both, left, right.
    half: "both"
    # Degrees clockwise that turn the picture upright. auto reads the camera's roll from TF. Allowed: auto, 0, 90, 180, 270.
    rotate: "auto"
    # Hides the robot's own body: a PNG in which black hides, or polygons 'x,y x,y x,y; ...'.
    mask: ""
    # The camera's optical frame, if its images name another.
    frame_id: ""
    # A TF frame on the floor with z up, or none. Empty: base_footprint, if TF has it.
    ground_frame: ""
    # Odometry topic. Empty: odom, the only one, or else /tf.
    odom_topic: ""
    # Seconds to skip at the start of a bag or video. Allowed: 0 to 1e+06.
    start: 0.0
    # Second at which to stop. 0: the end. Allowed: 0 to 1e+06.
    end: 0.0
    # Use every Nth frame. Allowed: 1 to 1e+06.
    every: 1
    # Use at most this many frames; learn spreads them evenly. 0: not given. Allowed: 0 to 1e+09.
    max_frames: 0
    # Depth image, PointCloud2 or LaserScan topic; or none. Empty: the bag's only one.
    truth_topic: ""
    # Seconds added to the truth's stamps to put them on the camera's clock. 0: found from the log times. Allowed: -1e+10 to 1e+10.
    time_offset: 0.0
    # The truth sensor's pose in the camera's optical frame, as 'x y z qx qy qz qw'. Empty: TF.
    extrinsic: ""
    # Factor for a sensor that breaks the ROS units (metres; 16-bit: mm). Allowed: 0.0001 to 10000.
    truth_scale: 1.0
    # Names of several cameras, separated by commas. NAME.SETTING then sets one's own.
    cameras: ""

/**/player:
  ros__parameters:
    # The bag to replay.
    bag: ""
    # Playback speed. Allowed: 0.01 to 100.
    rate: 1.0
    # Start again at the end.
    loop: false
