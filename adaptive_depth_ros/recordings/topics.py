"""Find a bag's camera and truth. With several candidates, the user chooses."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from adaptive_depth_ros.errors import DecodeError, NoTruthError, RecordingError
from adaptive_depth_ros.messages.camera_info import TRANSPORTS, info_topic_beside
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import Message, stamp_ns
from adaptive_depth_ros.messages.images import ColourDecoder, encoding_of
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
from adaptive_depth_ros.recordings.definitions import EXTRA_TYPES, FFMPEG_PACKET, LIVOX_CLOUDS
from adaptive_depth_ros.recordings.transforms import is_static

NO_TRUTH = "none"
IMAGES, CLOUDS = (IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET), (CLOUD, *LIVOX_CLOUDS)
_ONLY_OURS = tuple(f"depth/{n}" for n in ("state", "uncertainty", "preview", "colour", "obstacles"))
_SAMPLED = 9


def first_messages(bag: Bag, topic: str) -> Iterator[tuple[int, Message]]:
    """The log times and messages of those among a topic's first few that are intact."""
    for record in islice(bag.records([topic]), _SAMPLED):
        with suppress(DecodeError):
            yield record.logged_ns, bag.decode(record)


def first_intact(bag: Bag, topic: str) -> Message | None:
    """The first of `first_messages`."""
    return next((message for _, message in first_messages(bag, topic)), None)


def first_leads_ns(bag: Bag, topic: str) -> list[int]:
    """The stamps of `first_messages` less their log times, in rising order."""
    return sorted(
        (stamp_ns(stamped) or logged_ns) - logged_ns
        for logged_ns, message in first_messages(bag, topic)
        for stamped in getattr(message, "transforms", [message])[:1]
    )


def _frame_id(bag: Bag, topic: str) -> str:
    return message.header.frame_id if (message := first_intact(bag, topic)) else ""


def _is_depth(bag: Bag, topic: str) -> bool:
    for _, message in first_messages(bag, topic):
        with suppress(DecodeError):
            encoding = encoding_of(message)
            # mono16 is also what thermal and industrial cameras send, so there the name decides.
            named = "depth" in topic.lower() and encoding == "mono16"
            packed = "compressedDepth" in getattr(message, "format", "")
            return named or packed or encoding in ("32fc1", "16uc1")
    return False


def camera_topics(bag: Bag) -> list[str]:
    """The image topics that are not depth."""
    return [topic for topic in bag.topics(*IMAGES) if not _is_depth(bag, topic)]


def _is_beside_ours(bag: Bag, topic: str) -> bool:
    """Whether the bag has, in the same depth/ namespace, a topic that only this package sends."""
    namespace, found, _ = topic.rpartition("depth/")
    return bool(found) and any(namespace + name in bag.types for name in _ONLY_OURS)


def _is_ours(bag: Bag, topic: str) -> bool:
    """Whether it is beside our topics, or is what `run` writes: unlike a sensor, with few holes."""
    if _is_beside_ours(bag, topic):
        return True
    if topic != "/depth/image" or encoding_of(message := bag.first(topic)) != "32fc1":
        return False
    return bool(np.isnan(decode_depth(message, sky=True)).mean() < 0.01)


def _depth_topics(bag: Bag) -> list[str]:
    images = [topic for topic in bag.topics(IMAGE, COMPRESSED_IMAGE) if _is_depth(bag, topic)]
    return images + bag.topics(*CLOUDS)


def truth_topics(bag: Bag) -> list[str]:
    """The depth images and point clouds, but for this package's own."""
    return [topic for topic in _depth_topics(bag) if not _is_ours(bag, topic)]


def _named(bag: Bag, wanted: str, kind: str, types: tuple[str, ...]) -> str:
    known = bag.topics(*types)
    for name in (wanted, *(f"{wanted}/{transport}" for transport in TRANSPORTS)):
        for topic in known:
            if topic.lstrip("/") == name.lstrip("/"):
                return topic
    raise RecordingError(
        f"no {kind} topic {wanted} in {bag.path}; it has: {', '.join(known) or 'none'}"
    )


def _only(bag: Bag, candidates: list[str], kind: str) -> str:
    # A driver's own type usually repeats what it also sends in a standard one.
    candidates = [t for t in candidates if bag.types[t] not in EXTRA_TYPES] or candidates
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
        _named(bag, wanted, "image", IMAGES) if wanted else _only(bag, camera_topics(bag), "image")
    )


def choose_depth(bag: Bag, wanted: str) -> str:
    """A depth image, cloud or scan by its name."""
    return _named(bag, wanted, "depth", (IMAGE, COMPRESSED_IMAGE, *CLOUDS, SCAN))


def choose_truth(bag: Bag, wanted: str, unless: str = "") -> str:
    """The depth image or cloud topic. `unless` is one that is no candidate."""
    if wanted == NO_TRUTH:
        raise NoTruthError(f"truth_topic is {NO_TRUTH}")
    if wanted and not _is_beside_ours(bag, topic := choose_depth(bag, wanted)):
        return topic
    known = [topic] if wanted else _depth_topics(bag)
    known = [topic for topic in known if topic.lstrip("/") != unless.lstrip("/")]
    candidates = [topic for topic in known if not _is_ours(bag, topic)]
    if known and not candidates:
        raise RecordingError(
            f"{known[0]} in {bag.path} is this package's own output, and no truth; name a sensor's "
            f"topic with --truth-topic, or give --truth-topic {NO_TRUTH}"
        )
    return _only(bag, candidates, "truth")


def labelling_topic(bag: Bag, wanted: str) -> str | None:
    """What `learn` measures with: a depth sensor, or else the only scanner, which is not ours."""
    if wanted == NO_TRUTH:
        return None
    if wanted or truth_topics(bag):
        return choose_truth(bag, wanted)
    scans = [topic for topic in bag.topics(SCAN) if not topic.endswith("depth/scan")]
    return _only(bag, scans, "truth") if scans else None


def namespaces_of(name: str) -> list[str]:
    """The namespaces around a topic, from the innermost to the root, each ending in a slash."""
    parts = name.lstrip("/").split("/")[:-1]
    return ["/".join(["", *parts[:length], ""]) for length in range(len(parts), -1, -1)]


def likely_odometry(candidates: Collection[str], beside: str) -> str | None:
    """Among Odometry topics: the nearest odom around a topic, or the nearest that is alone."""
    absolute = {"/" + topic.lstrip("/"): topic for topic in candidates}
    for namespace in namespaces_of(beside):
        inside = [topic for name, topic in absolute.items() if name.startswith(namespace)]
        if namespace + "odom" in absolute:
            return absolute[namespace + "odom"]
        if len(inside) == 1 and "/odom" not in absolute:
            return inside[0]
    return None


def _other_robots(bag: Bag, image_topic: str) -> tuple[str, ...]:
    """The namespaces with a TF tree that is not this camera's."""
    trees = {namespaces_of(topic)[0] for topic in bag.topics(*TF_TYPES)}
    return tuple(trees - set(namespaces_of(image_topic))) if len(trees) > 1 else ()


def _of_this_robot(bag: Bag, image_topic: str, *types: str) -> list[str]:
    others, own = _other_robots(bag, image_topic), namespaces_of(image_topic)
    return [
        topic
        for topic in bag.topics(*types)
        if namespaces_of(topic)[0] in own or not ("/" + topic.lstrip("/")).startswith(others)
    ]


def tf_topics(bag: Bag, image_topic: str, *, static: bool) -> list[str]:
    """The static or the moving TF topics of the robot that carries a camera."""
    return [t for t in _of_this_robot(bag, image_topic, *TF_TYPES) if is_static(t) == static]


def motion_topics(bag: Bag, image_topic: str, odom_topic: str) -> list[str]:
    """Whatever may tell how the robot moves: any odometry topic, and then TF."""
    if odom_topic:
        known = [_named(bag, odom_topic, "odom", (ODOMETRY,))]
    elif known := _of_this_robot(bag, image_topic, ODOMETRY):
        known = [likely_odometry(known, image_topic) or _only(bag, known, "odom")]
    return [*known, *tf_topics(bag, image_topic, static=False)]


def _size(message: Message) -> tuple[int, int]:
    if hasattr(message, "width"):
        return message.width, message.height
    is_depth = "compressedDepth" in message.format
    height, width = (decode_depth(message) if is_depth else ColourDecoder()(message)).shape[:2]
    return width, height


def _by_size_and_name(bag: Bag, image_topic: str, known: list[str]) -> list[str]:
    """The CameraInfo topics that fit an image's size, and are named most like it."""

    def likeness(topic: str) -> tuple[int, bool]:
        shared = set(namespaces_of(topic)) & set(namespaces_of(image_topic))
        return len(shared), ("depth" in topic.lower()) == _is_depth(bag, image_topic)

    with suppress(DecodeError):
        size = _size(bag.first(image_topic)) if known else None
        fitting = [topic for topic in known if _size(bag.first(topic)) == size]
        best = [topic for topic in fitting if likeness(topic) == max(map(likeness, fitting))]
        return [topic for topic in best if likeness(topic)[1]]
    return []


def choose_info(bag: Bag, image_topic: str, wanted: str = "") -> str | None:
    """An image's CameraInfo: its sibling topic, or else the only one in the image's frame.

    Among those that name no frame, as the RealSense Viewer's do, size and name decide.
    """
    if wanted:
        return _named(bag, wanted, "CameraInfo", (CAMERA_INFO,))
    known = bag.topics(CAMERA_INFO)
    if info_topic_beside(image_topic) in known:
        return info_topic_beside(image_topic)
    frame_id, frames = _frame_id(bag, image_topic), {t: _frame_id(bag, t) for t in known}
    found = [topic for topic in known if frame_id and frames[topic] == frame_id]
    found = found or _by_size_and_name(bag, image_topic, [t for t in known if not frames[t]])
    return found[0] if len(found) == 1 else None
