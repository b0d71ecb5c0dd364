import array

import numpy as np
from builders import SCANNER_IN_CAMERA, misjudged, scan_of
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from robot import values_of
from sensor_msgs.msg import Image, LaserScan
from std_srvs.srv import SetBool, Trigger

from adaptive_depth_ros.messages.depth_images import decode_depth


def level_scan(frame):
    fields = scan_of(frame)
    return LaserScan(**fields | {"ranges": array.array("f", fields["ranges"])})


def test_a_scan_corrects_the_stream_and_what_it_taught_outlives_it(robot, photo, estimator):
    (photo,) = misjudged(estimator, [photo], 1.6)
    robot.start(device="cpu", method="dorn", range_topic="scan", range_extrinsic=SCANNER_IN_CAMERA)
    robot.listen(Image, "depth/image"), robot.listen(DiagnosticArray, "depth/state")

    def scale():
        return float(np.nanmedian(decode_depth(robot.next("depth/image", 3)) / photo.truth_m))

    def state():
        return values_of(robot.next("depth/state"))

    robot.show_frame(photo)
    unaided = scale()
    robot.show("scan", level_scan(photo))
    robot.until(lambda: int(state()["range_points"]) > 50)
    assert abs(scale() - 1) < 0.15

    assert robot.call(SetBool, "depth/freeze", data=True).success
    robot.until(lambda: state()["range_points"] == "0")
    robot.call(SetBool, "depth/freeze", data=False)
    del robot.showing["scan"]
    assert robot.diagnosed("no range points, so keeping")["level"] == DiagnosticStatus.WARN
    assert abs(scale() - 1) < 0.2
    assert robot.call(Trigger, "depth/reset").success
    assert abs(scale() / unaided - 1) < 0.01

    robot.show("scan", level_scan(photo))
    robot.until(lambda: int(state()["range_points"]) > 50)
    del robot.showing["scan"]
    assert robot.change_state(Transition.TRANSITION_DEACTIVATE)
    assert robot.change_state(Transition.TRANSITION_ACTIVATE)
    assert abs(scale() / unaided - 1) < 0.01
