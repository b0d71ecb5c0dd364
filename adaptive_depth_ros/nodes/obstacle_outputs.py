"""Publish each camera's obstacles, and those of a rig as one."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node

from adaptive_depth_ros.cameras import camera_names
from adaptive_depth_ros.declarations import pick
from adaptive_depth_ros.frame import Depth
from adaptive_depth_ros.nodes.outputs import OBSTACLE_TOPIC, SCAN_TOPIC, Outputs
from adaptive_depth_ros.obstacles.surroundings import Obstacles, Place, Sight, Surroundings
from adaptive_depth_ros.settings import OutputSettings


def floor_figures(depth: Depth, sight: Sight) -> dict[str, object]:
    """For the diagnostics: where the floor comes from, and the blind zone's radius."""
    source = "known" if depth.mount.height_m else "guessed from the picture"
    return {"floor": source if depth.floor else "none", "blind_m": sight.sector.blind_m}


class ObstacleOutputs:
    """All of a node's cameras share one."""

    def __init__(self, node: Node, values: Mapping[str, Any]) -> None:
        names, self._values = camera_names(values["cameras"]), values
        self.surroundings = Surroundings(names)
        self._rig = Outputs(node, "", values, is_rig=True) if names else None

    def wanted(self, topics: list[str]) -> bool:
        """Whether the rig's obstacles are subscribed to, or a camera's are among its `topics`."""
        return SCAN_TOPIC in topics or OBSTACLE_TOPIC in topics or bool(self._merged_topics())

    def _merged_topics(self) -> list[str]:
        return self._rig.wanted() if self._rig else []

    def publish(
        self,
        sight: Sight,
        places: tuple[Place, Place],
        topics: list[str],
        send: Callable[[str, Obstacles], None],
    ) -> str:
        """`send` a camera's own `topics`, publish the rig's if due, and say what is wrong."""
        (own, base), problems = places, [sight.problem]
        if OBSTACLE_TOPIC in topics:
            send(OBSTACLE_TOPIC, sight.in_own_frame())
        if SCAN_TOPIC in topics:
            problems.append(own.problem)
            if own.pose is not None:
                send(SCAN_TOPIC, sight.within(own.frame_id, own.pose))
        if self._rig and (merged_topics := self._merged_topics()):
            problems.append(base.problem)
            if merged := self.surroundings.merge(sight, base, pick(OutputSettings, self._values)):
                for topic in merged_topics:
                    self._rig.publish_obstacles(topic, merged)
        return " | ".join(filter(None, problems))

    def close(self) -> None:
        """Withdraw the rig's topics."""
        if self._rig:
            self._rig.close()
