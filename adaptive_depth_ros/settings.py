"""Every setting, declared once. Parameters, flags, config files and the manual follow from it."""

from contextlib import suppress
from dataclasses import dataclass

from adaptive_depth_ros.declarations import Checked, setting, specs
from adaptive_depth_ros.errors import SettingsError

FEWEST_FRAMES = 15
"""That a domain is learned from."""
_ADAPT_TERMS = ("smoothness", "entropy", "order", "geometry")


@dataclass(frozen=True)
class EncoderSettings(Checked):
    """Where the encoder comes from, and what it runs on."""

    encoder: str = setting(
        "",
        "Folder with the model.safetensors of facebook/dinov2-small, or for the large model "
        "dinov2-large. Empty: use the hub.",
    )
    device: str = setting("auto", "auto uses a GPU if torch can.", choices=("auto", "cpu", "cuda"))
    threads: int = setting(0, "CPU threads for the network. 0: one a core.", limits=(0, 256))


@dataclass(frozen=True)
class ModelSettings(EncoderSettings):
    """Which weights to use."""

    model: str = setting(
        "",
        "large (for GPUs), rendered (Apache-2.0), a folder written by pretrain, or a DPT or Depth "
        "Anything checkpoint by folder or hub name. Empty: the default model.",
    )
    bank: str = setting(
        "~/.local/share/adaptive_depth_ros/bank",
        "Folder of learned domains. One that does not exist yet is empty.",
    )


@dataclass(frozen=True)
class Settings(ModelSettings):
    """How frames become depth."""

    method: str = setting(
        "dssp",
        "dssp selects a learned domain for each frame. dorn also adapts on the stream.",
        choices=("dssp", "dorn"),
    )
    quality: str = setting(
        "balanced",
        "Size of the network's input: speed against detail.",
        choices=("fast", "balanced", "accurate"),
        live=True,
    )
    domain: str = setting(
        "", "Use this domain for every frame; base uses none. Empty: select per frame.", live=True
    )
    domains: str = setting(
        "", "Select among these domains only, separated by commas. Empty: all.", live=True
    )
    selection: str = setting(
        "auto",
        "prompts is the DSSP paper's Eq. 19, for comparison only. auto is centres, but Eq. 19 "
        "among the domains of preset paper.",
        choices=("auto", "centres", "prompts"),
    )
    shared_prompt: str = setting(
        "auto",
        "newest runs old domains under the latest shared prompt, as in the paper, and forgets. "
        "auto does so among the domains of preset paper.",
        choices=("auto", "own", "newest"),
    )
    runtime: str = setting(
        "auto",
        "On a CPU, auto is ONNX Runtime with int8, or bfloat16 for the large model where the CPU "
        "has it. torch is the slower float32 reference.",
        choices=("auto", "torch"),
    )
    motion: str = setting(
        "auto",
        "auto takes metres from the robot's motion wherever there is odometry.",
        choices=("auto", "off"),
    )
    camera_height: float = setting(
        0.0,
        "The camera's height over the ground in metres, if TF has no ground frame. 0: not given.",
        limits=(0, 100),
    )
    camera_pitch: str = setting(
        "auto",
        "Degrees that the camera looks down, with camera_height. auto: from TF, else the picture.",
    )
    covers: str = setting(
        "auto",
        "auto gives no depth where the lens is covered, smeared or blinded.",
        choices=("auto", "off"),
    )
    adapt: str = setting(
        "online",
        "Under dorn: online keeps each update, and offline starts every frame afresh.",
        choices=("online", "offline", "off"),
    )
    adapt_steps: int = setting(8, "Updates a frame when adapt is offline.", limits=(1, 64))
    adapt_preset: str = setting(
        "guarded",
        "unguarded drops the guard; paper also takes the literal losses. Both can ruin depth.",
        choices=("guarded", "unguarded", "paper"),
    )
    adapt_losses: str = setting(
        "",
        "What dorn learns from: geometry, or the paper's smoothness, entropy and order, separated "
        "by commas; or none. Empty: geometry; offline or under paper, the paper's three.",
    )
    adapt_rate: float = setting(1e-5, "Adam's rate on the paper's losses.", limits=(1e-8, 0.1))
    range_topic: str = setting("", "A PointCloud2, LaserScan or depth image to anchor depth to.")
    range_points: int = setting(128, "Range points used a frame, at most.", limits=(1, 2048))
    range_extrinsic: str = setting(
        "",
        "The range sensor's pose in the camera's optical frame, as 'x y z qx qy qz qw'. Empty: TF.",
    )
    range_time_offset: float = setting(
        0.0,
        "Seconds added to the range sensor's stamps to put them on the camera's clock. "
        "0: found from when they arrive.",
        limits=(-1e10, 1e10),
    )
    range_scale: float = setting(
        1.0,
        "Factor for a range sensor that breaks the ROS units (metres; 16-bit: mm).",
        limits=(1e-4, 1e4),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(self.adapt_terms) - {*_ADAPT_TERMS, "none"}:
            raise SettingsError(
                f"adapt_losses has {min(unknown)!r}; allowed: {', '.join(_ADAPT_TERMS)} or none"
            )
        if self.pitch_deg is not None and not self.camera_height:
            raise SettingsError("camera_pitch is given without camera_height; give both")

    @property
    def pitch_deg(self) -> float | None:
        """`camera_pitch` as a number, if it is given."""
        if self.camera_pitch == "auto":
            return None
        with suppress(ValueError):
            if abs(degrees := float(self.camera_pitch)) <= 90:
                return degrees
        raise SettingsError(f"camera_pitch is {self.camera_pitch!r}; allowed: auto, or -90 to 90")

    @property
    def range_sensor(self) -> "TruthSettings | None":
        """Where range points come from, if any are used."""
        if not self.range_topic:
            return None
        return TruthSettings(
            self.range_topic, self.range_time_offset, self.range_extrinsic, self.range_scale
        )

    @property
    def adapt_terms(self) -> tuple[str, ...]:
        """`adapt_losses` as names, whether or not the method adapts."""
        is_papers = self.adapt_preset == "paper" or self.adapt == "offline"
        usual = _ADAPT_TERMS[:3] if is_papers else _ADAPT_TERMS[3:]
        return tuple(self.adapt_losses.replace(",", " ").split()) or usual


@dataclass(frozen=True)
class CameraSettings(Checked):
    """Where images, intrinsics and poses come from."""

    image_topic: str = setting(
        "", "Image topic, raw or compressed. Empty: a bag's only camera; live, /camera/image_raw."
    )
    info_topic: str = setting("", "CameraInfo topic. Empty: camera_info beside the image topic.")
    calibration: str = setting("", "A camera_calibration YAML file, used instead of CameraInfo.")
    hfov: float = setting(
        0.0,
        "Horizontal field of view in degrees, used instead of CameraInfo. 0: not given.",
        limits=(0, 170),
    )
    images: str = setting(
        "auto",
        "Whether images are raw (K and D apply) or rectified (P applies). auto: rectified if the "
        "topic's name says rect.",
        choices=("auto", "raw", "rectified"),
    )
    cropped: bool = setting(
        False, "The images are an off-centre crop: believe a principal point far from the middle."
    )
    half: str = setting(
        "both",
        "The eye to use of a side-by-side stereo picture. Intrinsics and mask are then that eye's.",
        choices=("both", "left", "right"),
    )
    rotate: str = setting(
        "auto",
        "Degrees clockwise that turn the picture upright. auto reads the camera's roll from TF.",
        choices=("auto", "0", "90", "180", "270"),
    )
    mask: str = setting(
        "",
        "Hides the robot's own body: a PNG in which black hides, or polygons 'x,y x,y x,y; ...'.",
    )
    frame_id: str = setting("", "The camera's optical frame, if its images name another.")
    ground_frame: str = setting(
        "",
        "A TF frame on the floor with z up, or none. Empty: base_footprint, if TF has it.",
    )
    odom_topic: str = setting("", "Odometry topic. Empty: odom, the only one, or else /tf.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.calibration and self.hfov:
            raise SettingsError("both calibration and hfov are given; choose one")

    @property
    def turns(self) -> int | None:
        """`rotate` in quarter turns, if it is given."""
        return None if self.rotate == "auto" else int(self.rotate) // 90


@dataclass(frozen=True)
class RangeSettings(Checked):
    """Which frames of a recording to use."""

    start: float = setting(0.0, "Seconds to skip at the start of a bag or video.", limits=(0, 1e6))
    end: float = setting(0.0, "Second at which to stop. 0: the end.", limits=(0, 1e6))
    every: int = setting(1, "Use every Nth frame.", limits=(1, 10**6))
    max_frames: int = setting(
        0,
        "Use at most this many frames; learn spreads them evenly. 0: not given.",
        limits=(0, 10**9),
    )


@dataclass(frozen=True)
class TruthSettings(Checked):
    """Where a bag's true depth comes from."""

    truth_topic: str = setting(
        "", "Depth image, PointCloud2 or LaserScan topic; or none. Empty: the bag's only one."
    )
    time_offset: float = setting(
        0.0,
        "Seconds added to the truth's stamps to put them on the camera's clock. "
        "0: found from the log times.",
        limits=(-1e10, 1e10),
    )
    extrinsic: str = setting(
        "",
        "The truth sensor's pose in the camera's optical frame, as 'x y z qx qy qz qw'. Empty: TF.",
    )
    truth_scale: float = setting(
        1.0,
        "Factor for a sensor that breaks the ROS units (metres; 16-bit: mm).",
        limits=(1e-4, 1e4),
    )


@dataclass(frozen=True)
class ScoringSettings(Checked):
    """How an evaluation scores."""

    crop: str = setting(
        "none",
        "garg is the usual crop for KITTI, and eigen for NYU.",
        choices=("none", "garg", "eigen"),
    )
    min_depth: float = setting(0.1, "The nearest true point scored, in metres.", limits=(1e-3, 1e3))
    max_depth: float = setting(80.0, "The farthest true point scored.", limits=(0.1, 1e4))
    align: str = setting(
        "none",
        "median scales each frame to its truth, which hides scale error.",
        choices=("none", "median"),
    )
    near: float = setting(5.0, "Obstacles within this many metres are near.", limits=(0.1, 1e3))
    recorded: str = setting("", "Another package's depth image topic, to score beside ours.")
    recorded_bag: str = setting("", "The bag that holds that topic. Empty: the input.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_depth >= self.max_depth:
            raise SettingsError(f"min_depth is {self.min_depth:g}; it must be below max_depth")


@dataclass(frozen=True)
class LearnSettings(Checked):
    """How a domain is learned."""

    preset: str = setting(
        "quick",
        "quick suits one short bag; thorough trains longer and more gently on more frames; "
        "paper is the literal DSSP method.",
        choices=("quick", "thorough", "paper"),
    )
    validate: str = setting(
        "", "Judge the domain on this recording. Empty: on held-back stretches."
    )
    motion: str = setting(
        "auto",
        "auto labels a bag that has no depth sensor from its odometry.",
        choices=("auto", "off"),
    )
    force: bool = setting(False, "Store the domain even if it does not beat what is in use.")
    terms: str = setting("", "The data's source and licence, stored in the domain.")


@dataclass(frozen=True)
class PretrainSettings(Checked):
    """Which model is trained, and for how long."""

    network: str = setting(
        "dinov2",
        "dinov2 is the default model's, and dinov2-large the large one's. The others are the TTA "
        "paper's, to 80 m and to 10 m.",
        choices=("dinov2", "dinov2-large", "resnet50-outdoor", "resnet50-indoor"),
    )
    steps: int = setting(
        0, "Training steps. 0: the usual number for a CPU or a GPU.", limits=(0, 10**8)
    )
    batch: int = setting(0, "Views a step, in each process. 0: the usual number.", limits=(0, 4096))
    seed: int = setting(0, "Seed of the initial weights and the views.", limits=(0, 10**6))
    terms: str = setting("", "The data's sources and licences, stored in the model.")


@dataclass(frozen=True)
class RequestSettings(Checked):
    """What the trainer node learns when it is asked to."""

    bag: str = setting("", "The bag or frame folder to learn from. Separate several with ';'.")
    domain: str = setting("", "The name of the domain to learn.")


@dataclass(frozen=True)
class RigSettings(Checked):
    """Several cameras at once."""

    cameras: str = setting(
        "", "Names of several cameras, separated by commas. NAME.SETTING then sets one's own."
    )


@dataclass(frozen=True)
class NodeSettings(Checked):
    """What only the live depth node needs."""

    bag: str = setting("", "The bag being replayed, whose camera topics are then the input.")
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    reliable_input: bool = setting(
        False, "Subscribe to images reliably. A best-effort camera will not connect then."
    )
    watch_bank: bool = setting(
        True, "Pick up changes to the bank at once. If false, only on ~/reload.", live=True
    )


@dataclass(frozen=True)
class OutputSettings(Checked):
    """How depth becomes a cloud, a scan and obstacles."""

    cloud_stride: int = setting(
        0, "The cloud takes every Nth pixel. 0: about 20,000 points.", limits=(0, 64), live=True
    )
    scan_frame: str = setting(
        "",
        "The scan's frame, with x forward and z up. Empty: the image's, without _optical.",
        live=True,
    )
    base_frame: str = setting(
        "",
        "The frame of a rig's merged scan and obstacles. Empty: base_footprint, else base_link.",
        live=True,
    )
    rig_timeout: float = setting(
        1.0,
        "A camera whose last frame is so many seconds older than another's leaves its sector "
        "unknown.",
        limits=(0.01, 60),
        live=True,
    )
    scan_range: float = setting(
        5.0, "How far the scan reaches, in metres.", limits=(0.5, 80), live=True
    )
    scan_top: float = setting(
        2.0,
        "The robot passes under what is higher, in metres over the floor.",
        limits=(0.1, 20),
        live=True,
    )


@dataclass(frozen=True)
class PlayerSettings(Checked):
    """What the player node replays."""

    bag: str = setting("", "The bag to replay.")
    rate: float = setting(1.0, "Playback speed.", limits=(0.01, 100))
    loop: bool = setting(False, "Start again at the end.")


SHARED_SETTINGS = (*(spec.name for spec in specs(ModelSettings)), "runtime")
"""What cameras that share a network must agree on."""
NODE_SETTINGS: dict[str, tuple[type[Checked], ...]] = {
    "depth": (Settings, CameraSettings, RigSettings, NodeSettings, OutputSettings),
    "trainer": (
        RequestSettings,
        LearnSettings,
        ModelSettings,
        CameraSettings,
        RangeSettings,
        TruthSettings,
        RigSettings,
    ),
    "player": (PlayerSettings,),
}
