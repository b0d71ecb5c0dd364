"""Make frames of one camera's messages, live or from a bag."""

from dataclasses import replace
from functools import partial

from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.geometry.camera import Camera
from adaptive_depth_ros.geometry.pictures import reduced_width, size_of
from adaptive_depth_ros.messages.camera_info import camera_from_info
from adaptive_depth_ros.messages.fields import Message, frame_of, stamp_ns
from adaptive_depth_ros.messages.shots import Shot
from adaptive_depth_ros.notes import Notes
from adaptive_depth_ros.recordings.mounting import frame_fault, mount_of, placed_in, turns_to, up_in
from adaptive_depth_ros.recordings.transforms import Transforms
from adaptive_depth_ros.settings import CameraSettings


class FrameBuilder:
    """`decode` is the slow step, and needs no TF. `mount` completes its frame."""

    def __init__(self, settings: CameraSettings, topic: str, notes: Notes) -> None:
        self._settings, self._topic, self._notes = settings, topic, notes
        self._lens = LensSource.of(settings, topic, notes)
        self.needs_info = not (self._lens.from_file or settings.hfov)
        self._turns = settings.turns
        self.reduces = False
        """Whether a large JPEG's frame may be one that `is_reduced`."""

    def decode(self, shot: Shot, info: Message | None) -> Frame:
        """The picture with its camera."""
        arrival, picture = shot
        whole = arrival.jpeg_size if self.reduces and self._lens.half == "both" else None
        image = picture(reduced_width(whole)) if whole else self._lens.view(picture())
        width, height = whole or size_of(image)
        sent = arrival.header.frame_id
        recorded = None if info is None else partial(self._camera, info, sent, width, height)
        camera = self._lens.camera(width, height, recorded)
        if not stamp_ns(arrival):
            self._notes(
                f"{self._topic} has stamps of zero, so its frames are paired by when they "
                "arrived or were logged"
            )
        return Frame(
            str(arrival.taken.ns),
            image,
            camera,
            arrival.taken.ns,
            self._settings.frame_id or sent or (info.header.frame_id if info else ""),
            arrival.arrived_ns,
            sent_frame_id=sent,
            lead=arrival.taken.lead,
            is_reduced=image.shape[1] < width,
        )

    def _camera(self, info: Message, frame: str, width: int, height: int) -> Camera:
        lens, reference = self._lens, frame_of(info.header.frame_id)
        camera = camera_from_info(
            info, width, height, rectified=lens.rectified, cropped=lens.cropped
        )
        # P's baseline starts at the CameraInfo's frame.
        is_shared = not (reference and frame) or reference == frame_of(frame)
        return camera if is_shared else replace(camera, centre_m=(0.0, 0.0, 0.0))

    def mount(self, frame: Frame, transforms: Transforms) -> Frame:
        """The frame with what TF says of its camera, but for odometry."""
        name = frame_of(frame.frame_id)
        up = up_in(transforms, name)
        if fault := "" if self._settings.frame_id else frame_fault(name, up):
            self._notes(fault)
        elif self._settings.turns is None:
            self._turns = turns_to(up, self._turns)
            if self._turns:
                self._notes(
                    f"by TF, {name} is not upright, so the network sees its pictures turned by "
                    f"{90 * self._turns} degrees. If they are upright already, set rotate to 0"
                )
        camera = placed_in(transforms, name, frame.camera)
        frame = replace(frame, camera=camera, frame_fault=fault, turns=self._turns)
        mount = mount_of(transforms, frame, self._settings.ground_frame)
        if self._settings.turns is not None and (by_tf := turns_to(up)) is not None:
            # Where the two differ, TF does not describe the pixels' axes.
            mount = mount.turned(by_tf - self._settings.turns)
        return replace(frame, mount=mount)
