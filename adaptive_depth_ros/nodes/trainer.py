"""The trainer node: learns a domain on command, in a worker process. It holds no model itself."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from adaptive_depth_ros.bank.names import check_name
from adaptive_depth_ros.errors import DepthError, SettingsError
from adaptive_depth_ros.nodes.outputs import diagnostic
from adaptive_depth_ros.nodes.parameters import declare_settings
from adaptive_depth_ros.nodes.process import run_node
from adaptive_depth_ros.printing import printable
from adaptive_depth_ros.settings import NODE_SETTINGS

_LEVELS = {"failed": DiagnosticStatus.ERROR, "cancelled": DiagnosticStatus.WARN}


class TrainerNode(Node):
    """Set `bag` and `domain`, call ~/learn, and follow ~/progress."""

    def __init__(self) -> None:
        super().__init__("trainer")
        self._values = declare_settings(self, NODE_SETTINGS["trainer"])
        self._job: tuple[subprocess.Popen[str], threading.Thread] | None = None
        self._cancelled = False
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._progress = self.create_publisher(DiagnosticArray, "~/progress", latched)
        self.create_service(Trigger, "~/learn", self._on_learn)
        self.create_service(Trigger, "~/cancel", self._on_cancel)
        self._publish({"stage": "idle"})

    def _busy(self) -> bool:
        if self._job and self._job[0].poll() is not None:
            self._job[1].join()
        return self._job is not None and self._job[1].is_alive()

    def _on_learn(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            if self._busy():
                raise DepthError("a domain is being learned; wait, or call ~/cancel")
            self._start()
            response.success = True
            response.message = (
                f"learning {self._values['domain']}; follow {self._progress.topic_name}"
            )
        except DepthError as error:
            response.message = str(error)
        return response

    def _start(self) -> None:
        if not (self._values["bag"] and self._values["domain"]):
            raise SettingsError("set the bag and domain parameters first")
        check_name(self._values["domain"])
        inputs = [
            Path(text.strip()).expanduser()
            for text in self._values["bag"].split(";")
            if text.strip()
        ]
        if missing := [str(path) for path in inputs if not path.exists()]:
            raise SettingsError(f"{', '.join(missing)} does not exist")
        scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        job = {"inputs": list(map(str, inputs)), "values": self._values, "scratch": scratch.name}
        command = [sys.executable, "-m", "adaptive_depth_ros.learning.worker", json.dumps(job)]
        # The worker ends when its input closes, so it cannot outlive even a killed node.
        worker = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._cancelled = False
        self._job = (worker, threading.Thread(target=self._follow, args=(worker, scratch)))
        self._publish({"stage": "starting"})
        self._job[1].start()

    def _follow(self, worker: subprocess.Popen[str], scratch: TemporaryDirectory[str]) -> None:
        update: dict[str, Any] = {}
        published_at = 0.0
        with scratch, worker:
            for line in worker.stdout or ():
                update = json.loads(line)
                if "message" not in update and time.monotonic() - published_at > 0.25:
                    self._publish(update)
                    published_at = time.monotonic()
            worker.wait()
        if "message" not in update:
            died = {"stage": "failed", "message": f"the worker died with code {worker.returncode}"}
            update = {"stage": "cancelled", "message": "cancelled"} if self._cancelled else died
        self._publish(update)
        self.get_logger().info(printable(update["message"]))

    def _publish(self, update: dict[str, Any]) -> None:
        header = Header(stamp=self.get_clock().now().to_msg())
        level = _LEVELS.get(update["stage"], DiagnosticStatus.OK)
        values = {name: value for name, value in update.items() if name != "message"}
        name, message = self.get_fully_qualified_name(), update.get("message", update["stage"])
        self._progress.publish(diagnostic(header, name, level, message, values))

    def _cancel(self) -> None:
        if self._job:
            self._cancelled = True
            self._job[0].kill()
            self._job[1].join()

    def _on_cancel(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._busy()
        response.message = "cancelled" if response.success else "nothing is being learned"
        self._cancel()
        return response

    def destroy_node(self) -> None:
        """End the worker too."""
        self._cancel()
        super().destroy_node()


def main() -> None:
    """Run the trainer node."""
    run_node(TrainerNode)


if __name__ == "__main__":
    main()
