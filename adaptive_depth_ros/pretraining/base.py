"""Train a base model from frame folders, in one process or under torchrun."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import nn

from adaptive_depth_ros.bank.catalogue import STARTERS
from adaptive_depth_ros.bank.domain import SUFFIX, Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.selection import describe_frames, fit_whitening
from adaptive_depth_ros.errors import ModelError, RecordingError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.losses import error_loss, pretraining_loss
from adaptive_depth_ros.learning.stages import Plan, Training
from adaptive_depth_ros.learning.validation import (
    HELD_SHARE,
    calibrated,
    hold_back,
    hold_back_scenes,
    validate,
)
from adaptive_depth_ros.learning.views import Source, Variety, Views
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.devices import claim_device, mixed_precision
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, PromptedModel
from adaptive_depth_ros.networks.tensor_files import reading
from adaptive_depth_ros.pretraining.jobs import CHECKPOINT, Job, process_group
from adaptive_depth_ros.pretraining.resnet import train_resnet
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

_MOST_FRAMES_DESCRIBED = {"small": 600, "large": 200}
_REFIT_SHARE = 0.05

SHAPES = {
    "dinov2": DecoderShape(blocks=6, middle=64),
    "dinov2-large": DecoderShape(width=256, blocks=6, middle=64, encoder="large"),
}
_ON_A_CPU = Plan(
    batch=4,
    cached_steps=46_000,
    encoded=5400,
    pool=1400,
    whole_every=4,
    decoder_rate=1.5e-3,
    muon=True,
    dropout=0.1,
)
PLANS = {
    "dinov2": _ON_A_CPU,
    "dinov2-large": replace(_ON_A_CPU, cached_steps=28_000, encoded=1500, dropout=0.2),
    "gpu": Plan(batch=32, prompt_steps=20_000, decoder_rate=1.2e-3, muon=True, dropout=0.1),
}
VARIETY = Variety(zoom=2.2, stretch=0.35, qualities=(0.2, 0.68, 0.12), close=0.06, askew=0.04)
PROMPT_LENGTH = 16


def choose_plan(settings: PretrainSettings, device: torch.device) -> Plan:
    """The plan for the hardware, at the length and batch size asked for."""
    plan = PLANS["gpu" if device.type == "cuda" else settings.network]
    share = (settings.steps or plan.steps) / plan.steps
    batch = settings.batch or plan.batch
    return replace(
        plan,
        batch=batch,
        cached_steps=round(plan.cached_steps * share),
        encoded=math.ceil(plan.encoded * share),
        pool=math.ceil(plan.pool * plan.batch / batch),
        prompt_steps=round(plan.prompt_steps * share),
    )


def _format_1_plan(checkpoint: Path) -> Plan | None:
    """The plan of a run that began under format 1. It goes on with that decoder and split."""
    if not checkpoint.exists():
        return None
    with reading(checkpoint, "delete it") as (_, metadata):
        job = json.loads(metadata["job"])
        is_ours = "cached_steps" in job and "network" not in job
        return Plan(**{k: job[k] for k in job.keys() - {"frames", "seed"}}) if is_ours else None


def _refit_errors(network: PromptedModel, job: Job, plan: Plan) -> None:
    """Fit both error heads' last layers to held-back views: on trained ones, errors are smaller."""
    decoder, batches = network.weights.decoder, math.ceil(plan.encoded * _REFIT_SHARE)
    batches = batches or math.ceil(plan.steps * _REFIT_SHARE**2)
    refit = Plan(plan.batch, 3 * batches, batches, batches, decoder_rate=0.02, weight_decay=0)
    layers = nn.ModuleList(decoder.get_submodule(name) for name in ("error.out", "doubt.out"))
    training = Training(network, job.views(plan.batch, VARIETY), refit, error_loss, layers)
    for _ in training.steps():
        if not job.rank:
            job.report(Progress("calibrating", training.optimisation.step, refit.steps))


def _train_base(job: Job, held: list[Source], old_plan: Plan | None) -> Domain:
    sources, settings = job.sources, job.settings
    shape = DecoderShape() if old_plan else SHAPES[settings.network]
    encoder = open_encoder(job.hardware, shape.encoder_size).for_mixed_precision()
    plan = old_plan or choose_plan(settings, encoder.device)
    identity = {"frames": [len(s.indices) for s in sources], "seed": settings.seed, **asdict(plan)}
    if old_plan:
        del identity["dropout"]
    else:
        identity["network"] = settings.network
    torch.manual_seed(settings.seed)
    weights = DomainWeights(shape, PROMPT_LENGTH).to(encoder.device)
    weights.decoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    sample = Views(sources, PROMPT_LENGTH, Variety(), settings.seed)[0]
    with mixed_precision(encoder.device):
        weights.prompts.start_from(encoder.block_inputs(sample.image.to(encoder.device) / 255))
    network = PromptedModel(encoder, weights)
    patch_steps = 0 if plan.cached_steps else _ON_A_CPU.whole_every - 1
    loss = partial(pretraining_loss, patch_steps=patch_steps)
    training = Training(network, job.views(plan.batch, VARIETY), plan, loss)
    job.run(training.optimisation, training.steps(), identity)
    if not old_plan and (held := [source for source in held if source.indices]):
        _refit_errors(network, replace(job, sources=held), plan)
    most = _MOST_FRAMES_DESCRIBED[shape.encoder]
    described = [describe_frames(encoder, source.thinned(most)) for source in sources]
    routing = {"whitening": torch.from_numpy(fit_whitening([d.numpy() for d in described]))}
    about = {"terms": settings.terms, "training": identity}
    return Domain.from_weights(
        BASE, weights, routing, about=about, encoder_sha256=encoder.size.sha256
    )


def pretrain(
    recordings: Mapping[str, Sequence[Frame]],
    out: Path,
    settings: PretrainSettings,
    hardware: EncoderSettings,
    report: Report,
) -> dict[str, Scores] | None:
    """Train, carrying on from a checkpoint in `out`, and write the model there.

    Returns the errors on held-back frames. Under torchrun, all processes but the first return None.
    """
    if any((out / name).exists() for name in (BASE + SUFFIX, resnet.FILE)):
        raise ModelError(f"{out} holds a finished model; choose another --out, or remove it")
    for name, frames in recordings.items():
        if frames[0].truth_m is None:
            raise RecordingError(f"{name} has no depth to train on")
    old_plan = _format_1_plan(out / CHECKPOINT)
    by_scene = settings.network in SHAPES and not old_plan
    splits = {
        name: hold_back_scenes(frames, getattr(frames, "scenes", ()))
        if by_scene
        else hold_back(frames, HELD_SHARE)
        for name, frames in recordings.items()
    }
    sources, held = map(list, zip(*splits.values(), strict=True))
    with process_group(claim_device(hardware)) as rank:
        job = Job(sources, out, settings, hardware, report, rank)
        model = (
            _train_base(job, held, old_plan) if settings.network in SHAPES else train_resnet(job)
        )
    if rank:
        return None
    report(Progress("validating", 0, 1))
    if isinstance(model, bytes):
        write_atomically(out / resnet.FILE, model)
        validation = validate(DepthEstimator(**asdict(hardware), model=out), splits)
    else:
        with TemporaryDirectory() as draft:
            Path(draft, BASE + SUFFIX).write_bytes(model.to_bytes())
            estimator = DepthEstimator(**asdict(hardware), model=draft, bank=Path(draft, STARTERS))
            model.about["validation"] = validation = validate(estimator, splits)
        model = calibrated(model, average(validation.values()))
        write_atomically(out / (BASE + SUFFIX), model.to_bytes())
    (out / CHECKPOINT).unlink(missing_ok=True)
    return validation
