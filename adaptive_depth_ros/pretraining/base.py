"""Train a base model from frame folders, in one process or under torchrun."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from adaptive_depth_ros.bank.catalogue import STARTERS
from adaptive_depth_ros.bank.domain import SUFFIX, Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.selection import fit_whitening
from adaptive_depth_ros.errors import ModelError, RecordingError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.descriptors import describe_frames
from adaptive_depth_ros.learning.losses import pretraining_loss
from adaptive_depth_ros.learning.stages import Plan, Training
from adaptive_depth_ros.learning.validation import HELD_SHARE, calibrated, hold_back, validate
from adaptive_depth_ros.learning.views import Source, Variety, Views
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, PromptedModel
from adaptive_depth_ros.pretraining.jobs import CHECKPOINT, process_group, run_job
from adaptive_depth_ros.pretraining.resnet import pretrain_resnet
from adaptive_depth_ros.progress import Progress, Report
from adaptive_depth_ros.settings import EncoderSettings, PretrainSettings

_MOST_FRAMES_DESCRIBED = 600


PLANS = {
    "cpu": Plan(
        batch=4,
        cached_steps=24_000,
        encoded=3400,
        pool=1400,
        whole_every=5,
        decoder_rate=1.2e-3,
        muon=True,
    ),
    "gpu": Plan(batch=32, prompt_steps=5000, decoder_rate=1.2e-3, muon=True),
}
PROMPT_LENGTH = 16


def choose_plan(settings: PretrainSettings, device: torch.device) -> Plan:
    """The plan for the hardware, at the length and batch size asked for."""
    plan = PLANS["gpu" if device.type == "cuda" else "cpu"]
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


def _pretrain_base(
    splits: Mapping[str, tuple[Source, Source]],
    out: Path,
    settings: PretrainSettings,
    hardware: EncoderSettings,
    report: Report,
) -> dict[str, Scores] | None:
    sources = [train for train, _ in splits.values()]
    encoder = open_encoder(hardware)
    plan = choose_plan(settings, encoder.device)
    job = {
        "frames": [len(source.indices) for source in sources],
        "seed": settings.seed,
        **asdict(plan),
    }
    with process_group(encoder.device) as rank:
        torch.manual_seed(settings.seed)
        weights = DomainWeights(DecoderShape(), PROMPT_LENGTH).to(encoder.device)
        network = PromptedModel(encoder, weights)
        sample = Views(sources, PROMPT_LENGTH, Variety(), settings.seed)[0]
        weights.prompts.start_from(encoder.block_inputs(sample.image.to(encoder.device) / 255))
        views = Views(sources, plan.batch, Variety(), settings.seed * 1000 + rank)
        training = Training(network, views, plan, pretraining_loss)
        run_job(training.optimisation, training.steps(), out, job, report)
    if rank:
        return None
    report(Progress("validating", 0, 1))
    described = [
        describe_frames(encoder, s.thinned(_MOST_FRAMES_DESCRIBED)).numpy() for s in sources
    ]
    routing = {"whitening": torch.from_numpy(fit_whitening(described))}
    base = Domain.from_weights(BASE, weights, routing)
    estimator = DepthEstimator(**asdict(hardware), bank=out / STARTERS)
    estimator.try_out(base)
    validation = validate(estimator, splits)
    base.about.update(terms=settings.terms, training=job, validation=validation)
    base = calibrated(base, average(validation.values()))
    write_atomically(out / (BASE + SUFFIX), base.to_bytes())
    return validation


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
    splits = {name: hold_back(frames, HELD_SHARE) for name, frames in recordings.items()}
    train = _pretrain_base if settings.network == "dinov2" else pretrain_resnet
    if (validation := train(splits, out, settings, hardware, report)) is not None:
        (out / CHECKPOINT).unlink(missing_ok=True)
    return validation
