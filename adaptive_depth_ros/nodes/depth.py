"""The depth node."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from adaptive_depth_ros.cameras import camera_values
from adaptive_depth_ros.declarations import pick, specs
from adaptive_depth_ros.errors import DepthError, SettingsError
from adaptive_depth_ros.estimator import DepthEstimator, rig_estimators
from adaptive_depth_ros.nodes.bank_watcher import BankWatcher
from adaptive_depth_ros.nodes.health import Verdict
from adaptive_depth_ros.nodes.lifecycle import Bond, refuse_invalid_transitions
from adaptive_depth_ros.nodes.obstacle_outputs import ObstacleOutputs
from adaptive_depth_ros.nodes.outputs import Outputs, diagnostic
from adaptive_depth_ros.nodes.parameters import declare_settings
from adaptive_depth_ros.nodes.pose_feed import PoseFeed
from adaptive_depth_ros.nodes.process import run_node
from adaptive_depth_ros.nodes.stream import Stream
from adaptive_depth_ros.nodes.turns import Turns
from adaptive_depth_ros.printing import printable
from adaptive_depth_ros.settings import NODE_SETTINGS, Settings

_LIVE = [spec.name for spec in specs(*NODE_SETTINGS["depth"]) if spec.live]


class _Loaded(NamedTuple):
    name: str
    values: dict[str, Any]
    estimator: DepthEstimator
    outputs: Outputs


class DepthNode(LifecycleNode):
    """Configuring loads the model; activating subscribes to the cameras."""

    def __init__(self) -> None:
        # A camera's own setting has no value until it is set, and so cannot be declared.
        super().__init__("depth", allow_undeclared_parameters=True)
        self._loaded: list[_Loaded] = []
        self._turns = Turns()
        self._watcher: BankWatcher | None = None
        self._streams: list[Stream] = []
        self._obstacles: ObstacleOutputs | None = None
        self._poses: dict[str, PoseFeed] = {}
        self._failure, self._logged = "", dict[str, str]()
        self.values = declare_settings(self, NODE_SETTINGS["depth"], self._on_change)
        refuse_invalid_transitions(self)
        self._bond = Bond(self, wanted=not self.values["autostart"])
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 20)
        # A steady clock keeps diagnostics going while simulated time stands still.
        self.create_timer(1.0, self._diagnose, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._alarm = self.create_guard_condition(self._diagnose)
        self.create_service(Trigger, "~/reload", self._on_reload)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.create_service(SetBool, "~/freeze", self._on_freeze)
        if self.values["autostart"]:
            for transition in (self.trigger_configure, self.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    raise DepthError(self._failure)

    def _fail(self, error: Exception) -> TransitionCallbackReturn:
        # rclpy would swallow the exception without a word.
        self._failure = str(error) if isinstance(error, DepthError) else f"unexpected {error!r}"
        return TransitionCallbackReturn.FAILURE

    def on_configure(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Load the model."""
        try:
            cameras = camera_values(self.values)
            estimators = rig_estimators({name: pick(Settings, cameras[name]) for name in cameras})
            for (name, values), estimator in zip(cameras.items(), estimators.values(), strict=True):
                self._loaded.append(_Loaded(name, values, estimator, Outputs(self, name, values)))
            self._obstacles = ObstacleOutputs(self, self.values)
        except Exception as error:  # noqa: BLE001
            self.on_cleanup(None)
            return self._fail(error)
        self._failure = ""
        if estimator.selector:
            self._watcher = BankWatcher([*estimators.values()], lambda: self.values["watch_bank"])
        domains = self._watcher.domains if self._watcher else "none"
        self.get_logger().info(f"{estimator.network.name}; domains: {domains}")
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Start the streams."""
        try:
            if obstacles := self._obstacles:
                shared = (self._turns, self._pose_feed, obstacles, self._alarm.trigger)
                for one in self._loaded:
                    self._streams.append(Stream(self, *one, *shared))
        except Exception as error:  # noqa: BLE001
            self.on_deactivate(None)
            return self._fail(error)
        self._failure = ""
        self._bond.form()
        return TransitionCallbackReturn.SUCCESS

    def _pose_feed(self, topic: str) -> PoseFeed:
        if topic not in self._poses:
            self._poses[topic] = PoseFeed(self, topic)
        return self._poses[topic]

    def on_deactivate(self, _state: LifecycleState | None) -> TransitionCallbackReturn:
        """Stop the streams."""
        self._bond.release()
        while self._streams:
            self._streams.pop().close()
        if self._obstacles:
            self._obstacles.surroundings.reset()
        while self._poses:
            self._poses.popitem()[1].close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _state: LifecycleState | None) -> TransitionCallbackReturn:
        """Stop, and free the model."""
        self.on_deactivate(None)
        while self._loaded:
            self._loaded.pop().outputs.close()
        for part in (self._obstacles, self._watcher):
            if part:
                part.close()
        self._obstacles = self._watcher = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        """Stop the threads before their publishers go."""
        self.on_cleanup(None)
        super().destroy_node()

    def _on_change(self, changes: dict[str, Any]) -> None:
        if not self._loaded:
            if any("." in name for name in changes):
                camera_values(self.values | changes)
            return
        for name in changes:
            if name.rpartition(".")[2] not in _LIVE:
                raise SettingsError(f"{name} can change only while the node is unconfigured")
        new, accepted = camera_values(self.values | changes), []
        for name, values, estimator, _ in self._loaded:
            differing = (s.name for s in specs(Settings) if new[name][s.name] != values[s.name])
            if live := {key: new[name][key] for key in differing}:
                estimator.selector_for(**live)
            accepted.append(live)
        # Only now, so that one camera's refusal leaves every camera as it was.
        for one, live in zip(self._loaded, accepted, strict=True):
            one.estimator.change(**live)
            one.values.update(new[one.name])

    def _on_reload(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if not self._watcher:
            response.message = "the node is not configured, or its model has no domains"
            return response
        self._watcher.reload()
        response.success = not (problems := self._watcher.problems())
        response.message = "; ".join(problems) or f"domains: {self._watcher.domains}"
        return response

    def _on_reset(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = bool(self._streams)
        response.message = "the next frame starts afresh" if self._streams else "not active"
        for one in self._loaded:
            one.estimator.reset()
        if self._obstacles:
            self._obstacles.surroundings.reset()
        return response

    def _on_freeze(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        response.success, response.message = bool(self._loaded), "not configured"
        for one in self._loaded:
            one.estimator.frozen = request.data
            response.message = "frozen" if request.data else "adapting"
        return response

    def _diagnose(self) -> None:
        if not self._streams:
            level = DiagnosticStatus.ERROR if self._failure else DiagnosticStatus.WARN
            self._report("", Verdict(level, self._failure or "not active"), {})
        for stream, (name, _, estimator, _) in zip(self._streams, self._loaded, strict=False):
            of_bank = self._watcher.problems(estimator) if self._watcher else []
            verdict, figures = stream.diagnose(of_bank)
            figures["runtime"] = estimator.network.name
            if self._watcher:
                figures["bank"] = estimator.catalogue.contents.digest
            self._report(name, verdict, figures)

    def _report(self, camera: str, verdict: Verdict, figures: dict[str, object]) -> None:
        header = Header(stamp=self.get_clock().now().to_msg())
        name = self.get_fully_qualified_name() + f": {camera}" * bool(camera)
        self._diagnostics.publish(diagnostic(header, name, *verdict, figures))
        line = printable(f"{camera}: " * bool(camera) + verdict.message)
        if line != self._logged.get(camera) and verdict.level == DiagnosticStatus.OK:
            self.get_logger().info(line)
        elif line != self._logged.get(camera):
            self.get_logger().warning(line)
        self._logged[camera] = line


def main() -> None:
    """Run the depth node."""
    run_node(DepthNode)


if __name__ == "__main__":
    main()
