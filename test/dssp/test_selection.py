from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import scaled_domain, small_domain

from adaptive_depth_ros import DepthEstimator
from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.dssp.selection import Hysteresis, Router, fit_distance_factor, fit_whitening
from adaptive_depth_ros.errors import RefusedError
from adaptive_depth_ros.networks.dinov2.inputs import input_image
from adaptive_depth_ros.networks.dinov2.model import DESCRIPTOR_SIZE

AXES = torch.eye(DESCRIPTOR_SIZE)
BASE = replace(small_domain("base"), routing={"whitening": AXES})
ROUTER = Router(
    BASE, [small_domain("left", centre=-AXES[0]), small_domain("right", centre=AXES[0])]
)


def at(x, y=0.0):
    return (x * AXES[0] + y * AXES[1]).numpy()


def follow(*places):
    hysteresis = Hysteresis()
    return [hysteresis.update(ROUTER.match(at(*np.atleast_1d(place)))) for place in places]


def test_the_nearest_centre_wins_unless_the_frame_is_far_from_all():
    assert [ROUTER.match(point).name for point in (at(-0.2), at(0.2), at(1, 9))] == [
        "left",
        "right",
        "base",
    ]
    assert Router(BASE, []).match(at(0)).name == "base"


def test_close_calls_do_not_flicker():
    assert set(follow(*[-0.05, 0.05, 0.05, -0.05] * 5)) == {"left"}


def test_a_stream_along_a_domains_rim_stays_in_it():
    inside, outside = (1, 1.5), (1, 1.7)
    assert follow(*[outside] * 5) == ["base"] * 5
    assert set(follow(*([inside] * 5 + [outside] * 5) * 2)) == {"right"}


def test_a_slight_change_is_followed_within_five_frames_and_a_clear_one_at_once():
    assert follow(-0.1, *[0.1] * 5)[-1] == "right"
    assert follow(-1, 1, (1, 9)) == ["left", "right", "base"]


def test_whitening_discounts_what_varies_within_a_set():
    sets = [
        np.random.default_rng(seed).normal(size=(400, 3)) * (10, 1, 1) + seed for seed in (0, 50)
    ]
    noisy, steady, _ = np.linalg.norm(fit_whitening(sets), axis=1)
    assert steady > 3 * noisy


def test_a_new_domain_takes_no_stored_frame_of_another():
    spread = torch.linspace(-1, 1, 21)[:, None] * AXES[0]
    broad = replace(
        small_domain("broad"), routing={"descriptors": spread, "handicap": torch.ones(1)}
    )
    new = small_domain("new", centre=1.2 * AXES[0])
    assert Router(BASE, [broad, new]).match(at(1)).name == "new"
    factor = fit_distance_factor(
        BASE, [broad], new.routing["descriptors"].float().numpy(), strict=True
    )
    new.routing["handicap"] = torch.tensor([factor])
    router = Router(BASE, [broad, new])
    assert {router.match(row).name for row in spread.numpy()} == {"broad"}
    assert router.match(at(1.2)).name == "new"
    with pytest.raises(RefusedError, match="look like those of domain 'broad'"):
        fit_distance_factor(BASE, [broad], spread.numpy() + 0.3 * at(1), strict=True)


def test_a_close_call_goes_against_a_domain_whose_reach_the_frame_lacks():
    road = small_domain("road", centre=AXES[0])
    road.routing["reach_m"] = torch.tensor([10.0])
    router = Router(BASE, [small_domain("room", centre=-AXES[0]), road])
    near_m, open_m = np.full((2, 64, 64), 3, np.float32)
    open_m[:16] = np.inf
    assert router.match(at(0.1), open_m).name == "road"
    assert router.match(at(0.1), near_m).name == "room"
    assert router.match(at(0.5), near_m).name == "road"


def test_a_close_call_goes_by_what_tells_two_domains_apart():
    """Both vary widely along x, and only a little of y separates them."""
    along = torch.linspace(-1, 1, 30)[:, None] * AXES[0]
    pair = [
        small_domain(name).with_routing(
            {
                "descriptors": along + side * (0.05 * AXES[0] + 0.06 * AXES[1]),
                "handicap": torch.ones(1),
            }
        )
        for name, side in (("low", -1), ("high", 1))
    ]
    router = Router(BASE, pair)
    assert [router.match(at(x, y)).name for x, y in ((-0.9, 0.06), (0.9, -0.06))] == ["high", "low"]


@pytest.mark.parametrize(
    ("settings", "is_literal"),
    [({}, True), ({"shared_prompt": "own", "selection": "centres"}, False)],
)
def test_domains_of_the_paper_preset_run_as_in_the_paper(
    estimator, photo, tmp_path, settings, is_literal
):
    """The old domain's centre is the frame's, but the new one's prompt is more like it."""
    seen = estimator.selector.encoder(input_image(photo.image, photo.camera, "balanced", "cpu"))
    for name, sign, when in (("old", -1, "2026"), ("new", 1, "2027")):
        domain = scaled_domain(estimator, name, 1, photo)
        prompts = domain.tensors["prompts.shared"]
        tensors = {
            "prompts.specific": (sign * seen[-1][0, 1:].mean(0))
            .expand_as(prompts)
            .half()
            .contiguous(),
            "prompts.shared": prompts + sign / 64,
        }
        routing = domain.routing | {"descriptors": domain.routing["descriptors"] + (sign > 0) / 256}
        about = {"preset": "paper", "learned_at": when}
        Bank(tmp_path).add(
            replace(domain, tensors=domain.tensors | tensors, routing=routing, about=about)
        )
    mine = DepthEstimator(bank=tmp_path, device="cpu", **settings)
    assert mine(photo.image, photo.camera).domain == ("new" if is_literal else "old")
    old = mine.selector_for(domain="old").pinned.tensors["prompts.shared"]
    assert old.equal(mine.catalogue.get("new").tensors["prompts.shared"]) == is_literal
