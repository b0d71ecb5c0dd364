"""Run one node as a process."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import rclpy
import rclpy.executors
import rclpy.logging
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.printing import printable

AnyNode = TypeVar("AnyNode", bound=Node)
DDS_PROFILE = Path(__file__).with_name("fastdds.xml")
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
TRANSPORT_VARIABLES = (*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")


class _ToRos(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logger = rclpy.logging.get_logger("adaptive_depth")
        if record.levelno >= logging.WARNING:
            logger.warning(printable(record.getMessage()))
        else:
            logger.info(printable(record.getMessage()))


def _interrupt_once(*_: object) -> None:
    # A terminal and `ros2 launch` each send a signal; the second must not cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _user_chose_transports() -> bool:
    # Fast DDS also reads a profile of either name from the working directory.
    return any(map(os.environ.get, TRANSPORT_VARIABLES)) or any(
        Path(f"DEFAULT_{name}_PROFILES.xml").exists() for name in ("FASTRTPS", "FASTDDS")
    )


@contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[None]:
    """Initialise ROS, with room for large frames unless the user has set up Fast DDS."""
    if not _user_chose_transports():
        os.environ.update(dict.fromkeys(_PROFILE_VARIABLES, str(DDS_PROFILE)))
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        # ROS appends the places in its own source that the error passed through.
        reason = str(error).partition(", at ")[0]
        advice = ". Indent with spaces, and give every name a value" * ("params file" in reason)
        raise DepthError(reason + advice) from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


def run_node(
    create: Callable[[], AnyNode], finished: Callable[[AnyNode], bool] = lambda _: False
) -> None:
    """Spin until a signal or until `finished`. A `DepthError` ends the process with its message."""
    logging.getLogger("adaptive_depth_ros").addHandler(_ToRos())
    logging.getLogger("adaptive_depth_ros").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt_once)
    try:
        with suppress(KeyboardInterrupt), ros_context():
            node = create()
            executor = rclpy.executors.SingleThreadedExecutor()
            executor.add_node(node)
            try:
                # Python handles signals only between waits.
                while not finished(node):
                    executor.spin_once(timeout_sec=0.2)
            finally:
                node.destroy_node()
    except (DepthError, ParameterException) as error:
        sys.exit(f"error: {printable(error)}")
