"""Keep the libraries from reporting to their makers."""

import os
import sys


def turn_off_telemetry() -> None:
    """For this process and its children. The hub's switch holds for transformers and hf_xet too."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    # Each reads its variable on import, which the caller's own program may have done already.
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
    if hub_constants := sys.modules.get("huggingface_hub.constants"):
        vars(hub_constants).update(HF_HUB_DISABLE_TELEMETRY=True)
