"""Train a base model from frame folders, in one process or under torchrun."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from adaptive_depth_ros.bank.catalogue import STARTERS
from adaptive_depth_ros.bank.domain import SUFFIX, Domain
from adaptive_depth_ros.bank.names import BASE
from adaptive_depth_ros.dssp.selection import describe_frames, fit_whitening
from adaptive_depth_ros.errors import ModelError, RecordingError
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.evaluation.metrics import Scores, average
from adaptive_depth_ros.files import write_atomically
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.learning.losses import pretraining_loss
from adaptive_depth_ros.learning.stages import Plan, Training
from adaptive_depth_ros.learning.validation import HELD_SHARE, calibrated, hold_back, validate
from adaptive_depth_ros.learning.views import Variety, Views
from adaptive_depth_ros.networks import resnet
from adaptive_depth_ros.networks.devices import claim_device
from adaptive_depth_ros.networks.dinov2.decoder import DecoderShape
from adaptive_depth_ros.networks.dinov2.encoder import open_encoder
from adaptive_depth_ros.networks.dinov2.model import DomainWeights, PromptedModel
from adaptive_depth_ros.pretraining.jobs import CHECKPOINT, Job, process_group
from adaptive_depth_ros.pretraining.resnet import train_resnet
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


def _train_base(job: Job) -> Domain:
    sources, encoder, seed = job.sources, open_encoder(job.hardware), job.settings.seed
    plan = choose_plan(job.settings, encoder.device)
    identity = {"frames": [len(s.indices) for s in sources], "seed": seed, **asdict(plan)}
    torch.manual_seed(seed)
    weights = DomainWeights(DecoderShape(), PROMPT_LENGTH).to(encoder.device)
    sample = Views(sources, PROMPT_LENGTH, Variety(), seed)[0]
    weights.prompts.start_from(encoder.block_inputs(sample.image.to(encoder.device) / 255))
    views = job.views(plan.batch, Variety())
    training = Training(PromptedModel(encoder, weights), views, plan, pretraining_loss)
    job.run(training.optimisation, training.steps(), identity)
    described = [describe_frames(encoder, s.thinned(_MOST_FRAMES_DESCRIBED)) for s in sources]
    routing = {"whitening": torch.from_numpy(fit_whitening([d.numpy() for d in described]))}
    about = {"terms": job.settings.terms, "training": identity}
    return Domain.from_weights(BASE, weights, routing, about=about)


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
    with process_group(claim_device(hardware)) as rank:
        job = Job([train for train, _ in splits.values()], out, settings, hardware, report, rank)
        model = (_train_base if settings.network == "dinov2" else train_resnet)(job)
    if rank:
        return None
    report(Progress("validating", 0, 1))
    if isinstance(model, bytes):
        write_atomically(out / resnet.FILE, model)
        validation = validate(DepthEstimator(**asdict(hardware), model=out), splits)
    else:
        estimator = DepthEstimator(**asdict(hardware), bank=out / STARTERS)
        estimator.try_out(model)
        model.about["validation"] = validation = validate(estimator, splits)
        model = calibrated(model, average(validation.values()))
        write_atomically(out / (BASE + SUFFIX), model.to_bytes())
    (out / CHECKPOINT).unlink(missing_ok=True)
    return validation
