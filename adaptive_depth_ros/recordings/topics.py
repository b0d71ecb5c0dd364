"""Find a bag's camera and truth. With several candidates, the user chooses."""

from collections.abc import Collection

from adaptive_depth_ros.errors import NoTruthError, RecordingError
from adaptive_depth_ros.messages.camera_info import info_topic_beside
from adaptive_depth_ros.messages.images import encoding_of
from adaptive_depth_ros.recordings.bag import (
    CAMERA_INFO,
    CLOUD,
    COMPRESSED_IMAGE,
    IMAGE,
    ODOMETRY,
    SCAN,
    TF_TYPES,
    Bag,
)
from adaptive_depth_ros.recordings.transforms import is_static

NO_TRUTH = "none"


def _is_depth(bag: Bag, topic: str) -> bool:
    message = bag.first(topic)
    encoding = encoding_of(message)
    # mono16 is also what thermal and industrial cameras send, so there the name decides.
    named = "depth" in topic.lower() and encoding == "mono16"
    return (
        named
        or encoding in ("32fc1", "16uc1")
        or "compressedDepth" in getattr(message, "format", "")
    )


def camera_topics(bag: Bag) -> list[str]:
    """The image topics that are not depth."""
    return [topic for topic in bag.topics(IMAGE, COMPRESSED_IMAGE) if not _is_depth(bag, topic)]


def truth_topics(bag: Bag) -> list[str]:
    """The depth images and point clouds."""
    return [t for t in bag.topics(IMAGE, COMPRESSED_IMAGE) if _is_depth(bag, t)] + bag.topics(CLOUD)


def _named(bag: Bag, wanted: str, kind: str, types: tuple[str, ...]) -> str:
    known = bag.topics(*types)
    for topic in known:
        if topic.lstrip("/") == wanted.lstrip("/"):
            return topic
    raise RecordingError(
        f"no {kind} topic {wanted} in {bag.path}; it has: {', '.join(known) or 'none'}"
    )


def _only(bag: Bag, candidates: list[str], kind: str) -> str:
    if not candidates:
        raise (NoTruthError if kind == "truth" else RecordingError)(
            f"no {kind} topic in {bag.path}; it has: {', '.join(bag.types) or 'no topics'}"
        )
    if len(candidates) > 1:
        raise RecordingError(
            f"{len(candidates)} {kind} topics in {bag.path}: {', '.join(candidates)}; choose one "
            f"with --{kind}-topic (in ROS, the {kind}_topic parameter)"
        )
    return candidates[0]


def choose_camera(bag: Bag, wanted: str) -> str:
    """The image topic."""
    return (
        _named(bag, wanted, "image", (IMAGE, COMPRESSED_IMAGE))
        if wanted
        else _only(bag, camera_topics(bag), "image")
    )


def choose_truth(bag: Bag, wanted: str, unless: str = "") -> str:
    """The depth image or cloud topic. `unless` is one that is no candidate."""
    if wanted == NO_TRUTH:
        raise NoTruthError(f"truth_topic is {NO_TRUTH}")
    if wanted:
        return _named(bag, wanted, "depth", (IMAGE, COMPRESSED_IMAGE, CLOUD, SCAN))
    return _only(
        bag, [t for t in truth_topics(bag) if t.lstrip("/") != unless.lstrip("/")], "truth"
    )


def labelling_topic(bag: Bag, wanted: str) -> str | None:
    """What `learn` measures with: a depth sensor, or else the only scanner, which is not ours."""
    if wanted == NO_TRUTH:
        return None
    if wanted or truth_topics(bag):
        return choose_truth(bag, wanted)
    scans = [topic for topic in bag.topics(SCAN) if not topic.endswith("depth/scan")]
    return _only(bag, scans, "truth") if scans else None


def likely_odometry(candidates: Collection[str], namespace: str = "") -> str | None:
    """Among Odometry topics: the namespace's odom, the root's, or the namespace's only one."""
    prefix = namespace.rstrip("/") + "/"
    own = [topic for topic in candidates if ("/" + topic.lstrip("/")).startswith(prefix)]
    usual = [topic for topic in (prefix + "odom", "/odom", "odom") if topic in candidates]
    return next(iter(usual or (own if len(own) == 1 else [])), None)


def choose_odometry(bag: Bag, wanted: str) -> str | None:
    """The odometry topic, if there is one."""
    if wanted:
        return _named(bag, wanted, "odom", (ODOMETRY,))
    known = bag.topics(ODOMETRY)
    return (likely_odometry(known) or _only(bag, known, "odom")) if known else None


def moving_tf_topics(bag: Bag) -> list[str]:
    """The TF topics that are not static."""
    return [topic for topic in bag.topics(*TF_TYPES) if not is_static(topic)]


def motion_topics(bag: Bag, wanted: str) -> list[str]:
    """Whatever may tell how the robot moves."""
    return [*filter(None, [choose_odometry(bag, wanted)]), *moving_tf_topics(bag)]


def choose_info(bag: Bag, image_topic: str, wanted: str = "") -> str | None:
    """An image's CameraInfo: its sibling topic, or else the only one in the image's frame."""
    if wanted:
        return _named(bag, wanted, "CameraInfo", (CAMERA_INFO,))
    known = bag.topics(CAMERA_INFO)
    if info_topic_beside(image_topic) in known:
        return info_topic_beside(image_topic)
    frame_id = bag.first(image_topic).header.frame_id
    same_frame = [
        topic for topic in known if frame_id and bag.first(topic).header.frame_id == frame_id
    ]
    return same_frame[0] if len(same_frame) == 1 else None
