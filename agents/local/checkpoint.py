"""Loading a model's files through transformers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers
from attrs import frozen
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING
from transformers.utils import logging

from agents.errors import AgentStopped
from agents.local.hardware import is_out_of_memory
from agents.local.hub import brief
from domains.errors import listed


@contextmanager
def quietly() -> Iterator[None]:
    """Keep transformers' progress bars and advice off the run's own display."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@frozen(eq=False, slots=False)
class Checkpoint:
    """One model at one commit. Each part is read when it is first needed."""

    name: str
    revision: str

    @cached_property
    def config(self) -> Any:
        return self._load(transformers.AutoConfig)

    @property
    def text_config(self) -> Any:
        return self.config.get_text_config()

    @property
    def sees(self) -> bool:
        """Whether it takes images."""
        return type(self.config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

    @property
    def context(self) -> int | None:
        return getattr(self.text_config, "max_position_embeddings", None)

    @cached_property
    def tokenizer(self) -> Any:
        return self.processor.tokenizer if self.sees else self._load(transformers.AutoTokenizer)

    @cached_property
    def processor(self) -> Any:
        stock: Any = PROCESSOR_MAPPING.get(type(self.config), None)
        if stock is None or "video_processor" not in stock.get_attributes():
            processor = self._load(transformers.AutoProcessor)
        else:
            # Video processors need torchvision, and no stimulus is a video.
            parts = [part for part in stock.get_attributes() if part != "video_processor"]
            processor = self._load(
                type(stock.__name__, (stock,), {"get_attributes": staticmethod(lambda: parts)})
            )
        if hasattr(getattr(processor, "image_processor", None), "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        return processor

    @cached_property
    def template(self) -> str | None:
        found = (self.sees and self.processor.chat_template) or self.tokenizer.chat_template
        return found.get("default") if isinstance(found, dict) else found

    @cached_property
    def stop_tokens(self) -> set[str]:
        """The tokens at which the model's makers say that it stops."""
        sources = [self.tokenizer, self.config, self.text_config]
        with suppress(AgentStopped):
            sources.append(self._load(transformers.GenerationConfig))
        ids: list[int | None] = []
        for source in sources:
            found = getattr(source, "eos_token_id", None)
            ids += found if isinstance(found, list) else [found]
        return {token.content for id_, token in self.tokenizer.added_tokens_decoder.items() if id_ in ids}

    def weights(self, dtype: str, device: str) -> Any:
        kind = transformers.AutoModelForImageTextToText if self.sees else transformers.AutoModelForCausalLM
        placement = {"cpu": None, "cuda": "auto"}.get(device, device)
        model, report = self._load(kind, dtype=dtype, device_map=placement, output_loading_info=True)
        # transformers fills a missing tensor with random numbers, and only warns.
        if missing := sorted(report["missing_keys"]):
            raise AgentStopped(f"{self.name} lacks weights for {listed(missing, 4)}.")
        # Spilled weights would cross to the GPU again on every pass, for days.
        if device == "cuda" and {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()):
            raise AgentStopped(f"{self.name} does not fit in the memory of the visible GPUs, as {dtype}.")
        return model.eval()

    def _load(self, kind: Any, **options: Any) -> Any:
        if not Path(self.name).is_dir():
            options["revision"] = self.revision
        if kind.__name__.startswith("Auto"):
            options["trust_remote_code"] = False
        try:
            with quietly():
                return kind.from_pretrained(self.name, **options)
        except Exception as error:
            why = "does not fit in memory" if is_out_of_memory(error) else "could not be loaded"
            raise AgentStopped(f"{self.name} {why}. {brief(error)}") from error
