"""What a lifecycle manager needs of a node, and rclpy leaves out."""

import uuid

from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode
from std_msgs.msg import Header

try:
    from bond.msg import Status
except ImportError:  # It comes with Nav2, and only Nav2's manager asks for it.
    Status = None

_HEARTBEAT_S, _TIMEOUT_S = 0.1, 4.0


def refuse_invalid_transitions(node: LifecycleNode) -> None:
    """Answer a transition that the state does not allow with failure; rclpy would end the node."""
    (service,) = (one for one in node.services if one.srv_type is ChangeState)
    change_state = service.callback

    def answer(
        request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        try:
            return change_state(request, response)
        except RuntimeError:
            node.get_logger().warning(
                f"transition {request.transition.id} is not possible in this state; "
                "unless autostart is false, the node configures and activates itself"
            )
            return ChangeState.Response(success=False)

    service.callback = answer


class Bond:
    """The heartbeat by which Nav2's lifecycle manager knows that an active node lives.

    It beats on the executor, so that a stuck node counts as dead. Unlike bondpy, it does not watch
    the manager in turn.
    """

    def __init__(self, node: LifecycleNode, *, wanted: bool) -> None:
        self._node, self._instance = node, ""
        self._publisher = node.create_publisher(Status, "bond", 5) if wanted and Status else None
        if self._publisher:
            node.create_timer(
                _HEARTBEAT_S, self._beat, clock=Clock(clock_type=ClockType.STEADY_TIME)
            )

    def form(self) -> None:
        """Start to beat."""
        self._instance = str(uuid.uuid4())

    def release(self) -> None:
        """Tell the manager, which would otherwise wait for its timeout."""
        self._beat(active=False)
        self._instance = ""

    def _beat(self, *, active: bool = True) -> None:
        if self._publisher and self._instance:
            status = Status(
                header=Header(stamp=self._node.get_clock().now().to_msg()),
                id=self._node.get_name(),
                instance_id=self._instance,
                active=active,
                heartbeat_timeout=_TIMEOUT_S,
                heartbeat_period=_HEARTBEAT_S,
            )
            self._publisher.publish(status)
