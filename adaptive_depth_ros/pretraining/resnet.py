"""Train the TTA paper's ResNet-50 network, by its Eq. 1-2."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from adaptive_depth_ros.declarations import as_path
from adaptive_depth_ros.dssp.losses import frame_means
from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.learning.appearance import vary_appearance
from adaptive_depth_ros.learning.loop import Group, Optimisation
from adaptive_depth_ros.learning.views import Batch, Variety
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.devices import claim_device, keep_freed_memory
from adaptive_depth_ros.networks.dinov2.decoder import OUTPUT_PATCH
from adaptive_depth_ros.networks.heads import FOCAL_UNIT_PX, bin_loss
from adaptive_depth_ros.pretraining.jobs import Job

SCALE_WEIGHTS = {4: 0.25, 2: 0.25, 1: 1.0}
_BATCH, _STEPS = 2, {"cpu": 1500, "cuda": 20_000}
_DECODER_RATES, _ENCODER_RATE = {"layers": 3e-4, "skips": 2e-3, "tail": 6e-3}, 1e-4
_NORMS_LEARN = 0.2
"""For this share of the steps. A small batch's own statistics hide the scale of its scenes."""
_ORDINAL_STRIDE = 5
"""Odd, so that the lattice meets every phase of the transposed convolutions."""
_VARIETY = Variety(plain=1, zoom=1.3, roll_deg=0, stretch=0)


def _loss(tail: resnet.Tail, features: list[Tensor], batch: Batch) -> Tensor:
    """Eq. 1-2, with the ordinal term on a lattice of pixels. Sky lies at the last bin.

    Each pixel's loss is relative to its depth, or the far ones would be all that is learned.
    """
    scenario = tail.scenario
    truth_m = batch.log_depth.exp() * (resnet.REFERENCE_FOCAL_PX / FOCAL_UNIT_PX)
    truth_m = torch.where(batch.sky > 0.5, scenario.far_m, truth_m.clamp(max=scenario.far_m))
    known, truth_m = truth_m.isfinite() & batch.metric, truth_m.nan_to_num()
    lattice = (..., slice(None, None, _ORDINAL_STRIDE), slice(None, None, _ORDINAL_STRIDE))
    logits = tail.ordinal(features[-1][lattice].movedim(1, -1)).movedim(-1, 1)
    bins = truth_m[lattice] / scenario.bin_m
    total = frame_means(bin_loss(logits, bins) / bins.clamp(min=1), known[lattice])
    for outlet, one, (scale, weight) in zip(
        tail.outlets, features, SCALE_WEIGHTS.items(), strict=True
    ):
        share = functional.avg_pool2d(known.float(), scale)
        pooled_m = functional.avg_pool2d(truth_m, scale) / share.clamp(min=1e-6)
        errors = (outlet(one) - pooled_m).abs() / pooled_m.clamp(min=scenario.bin_m)
        total = total + weight * frame_means(errors, share > 0)
    return total.mean()


def train_resnet(job: Job) -> bytes:
    """The trained network's file. A CPU leaves the encoder be."""
    sources, settings, hardware = job.sources, job.settings, job.hardware
    if not any(next(iter(source)).metric for source in sources):
        raise RecordingError("this network needs metric depth; fill in depth_units_per_metre")
    scenario, device = resnet.SCENARIOS[settings.network.rpartition("-")[2]], claim_device(hardware)
    steps, batch = settings.steps or _STEPS[device.type], settings.batch or _BATCH
    identity = asdict(settings) | {"frames": [len(s.indices) for s in sources], "steps": steps}
    keep_freed_memory()
    torch.manual_seed(settings.seed)
    network = resnet.PaperNetwork(scenario, resnet.imagenet_encoder(as_path(hardware.encoder)))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.train().encoder.eval()
    groups = [Group(network.get_submodule(part), rate) for part, rate in _DECODER_RATES.items()]
    groups.append(Group(network.encoder, _ENCODER_RATE if device.type == "cuda" else 0))
    view = scenario.view(next(iter(sources[0])).camera)
    grid = (view.height // OUTPUT_PATCH, view.width // OUTPUT_PATCH)

    def loss(one: Batch) -> Tensor:
        features = network.tail.scales(network.trunk(vary_appearance(one.image, 0.5)))
        return _loss(network.tail, features, one)

    def losses() -> Iterator[Tensor]:
        for one in job.views(batch, _VARIETY, grid).load(range(optimisation.step, steps), device):
            for norm in optimisation.norms:
                if norm.training and norm.get_buffer("num_batches_tracked") > _NORMS_LEARN * steps:
                    norm.eval()
            yield optimisation.descend(partial(loss, one))

    optimisation = Optimisation(groups, steps, weight_decay=0.01, muon=False)
    job.run(optimisation, losses(), identity)
    return network.to_bytes(identity)
