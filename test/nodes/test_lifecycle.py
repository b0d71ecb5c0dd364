import time

import pytest
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState


def test_an_invalid_transition_is_refused_and_changes_nothing(robot, photo):
    robot.start(quality="fast")
    robot.show_frame(photo)
    for transition in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE, 0, 200):
        assert not robot.change_state(transition)
    by_label = Transition(label="cleanup")
    assert not robot.call(ChangeState, "depth/change_state", transition=by_label).success
    assert robot.call(GetState, "depth/get_state").current_state.id == State.PRIMARY_STATE_ACTIVE
    assert robot.change_state(Transition.TRANSITION_ACTIVE_SHUTDOWN)
    assert not robot.change_state(Transition.TRANSITION_CONFIGURE)
    assert robot.call(GetState, "depth/get_state").current_state.id == State.PRIMARY_STATE_FINALIZED


def test_a_managed_node_keeps_a_bond_while_it_is_active(robot):
    beats = robot.listen(pytest.importorskip("bond.msg").Status, "bond")
    # No clock is published, so simulated time stands still.
    robot.start(quality="fast", autostart=False, use_sim_time=True)
    assert robot.change_state(Transition.TRANSITION_CONFIGURE)
    assert not beats
    for _ in range(2):
        assert robot.change_state(Transition.TRANSITION_ACTIVATE)
        robot.next("bond", 3)
        assert {(beat.id, beat.active) for beat in beats} == {("depth", True)}
        assert robot.change_state(Transition.TRANSITION_DEACTIVATE)
        robot.until(lambda: not beats[-1].active)
        assert len({beat.instance_id for beat in beats}) == 1
        beats.clear()
        later = time.monotonic() + 0.3
        robot.until(lambda later=later: time.monotonic() > later)
        assert not beats
