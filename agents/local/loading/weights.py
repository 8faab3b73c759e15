"""Loading a model's weights, whole and on the device that was asked for."""

from typing import Any

import transformers
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

from agents.errors import AgentStopped
from agents.local.loading.checkpoint import Checkpoint
from agents.local.loading.hardware import is_out_of_memory
from agents.local.loading.hub import one_line
from domains.errors import listed


def quantisation_of(checkpoint: Checkpoint) -> str | None:
    """The method by which the weights were quantised, if they were. One that cannot be read is refused."""
    configs = (checkpoint.config, checkpoint.text_config)
    settings = next(filter(None, (getattr(config, "quantization_config", None) for config in configs)), None)
    if settings is None:
        return None
    method = settings.get("quant_method") or "an unnamed method"
    if settings.get("load_in_4bit") or settings.get("load_in_8bit"):
        return "bitsandbytes"
    # transformers only warns of a method that it does not know, and reads the weights as ordinary ones.
    if method not in AUTO_QUANTIZER_MAPPING:
        raise AgentStopped(
            f"{checkpoint.name} is quantised with {method}, which transformers cannot read. "
            "Use the model's unquantised weights."
        )
    return method


def load_weights(checkpoint: Checkpoint, dtype: str, device: str) -> Any:
    """The transformers model, ready to evaluate. The device `cuda` stands for all the visible GPUs."""
    name, quantisation = checkpoint.name, quantisation_of(checkpoint)
    kind: Any = transformers.AutoModelForCausalLM
    if checkpoint.takes_images:
        kind = transformers.AutoModelForImageTextToText
    placement = {"cpu": None, "cuda": "auto"}.get(device, device)
    try:
        model, report = checkpoint.load(kind, dtype=dtype, device_map=placement, output_loading_info=True)
    except AgentStopped as error:
        cause = error.__cause__ or error
        if is_out_of_memory(cause):
            raise AgentStopped(f"{name} does not fit in memory. {one_line(cause)}") from cause
        if quantisation:
            raise AgentStopped(
                f"{name} is quantised with {quantisation}, and could not be loaded on {device}. "
                f"{one_line(cause)}"
            ) from cause
        raise
    # transformers fills a missing tensor with random numbers, and only warns.
    if missing := sorted(report["missing_keys"]):
        raise AgentStopped(f"{name} lacks weights for {listed(missing, 4)}.")
    # Weights that did not fit are left on the CPU or the disk, which would slow every pass, for days.
    if {weight.device.type for weight in model.parameters()} != {device.partition(":")[0]}:
        raise AgentStopped(f"{name} does not fit in the free memory of the device {device!r}, as {dtype}.")
    return model.eval()
