"""Message types beyond the standard ones, for bags that do not define them."""

FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
_LIVOX_PACKAGES = ("livox_ros_driver2", "livox_ros_driver", "livox_interfaces")
LIVOX_CLOUDS = tuple(f"{package}/msg/CustomMsg" for package in _LIVOX_PACKAGES)

_FIELDS = {
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, "
    "uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    **dict.fromkeys(
        LIVOX_CLOUDS,
        "std_msgs/Header header, uint64 timebase, uint32 point_num, uint8 lidar_id, "
        "uint8[3] rsvd, CustomPoint[] points",
    ),
    **dict.fromkeys(
        (f"{package}/msg/CustomPoint" for package in _LIVOX_PACKAGES),
        "uint32 offset_time, float32 x, float32 y, float32 z, uint8 reflectivity, uint8 tag, "
        "uint8 line",
    ),
}
EXTRA_TYPES = {name: fields.replace(", ", "\n") for name, fields in _FIELDS.items()}
"""Each type's .msg text."""
