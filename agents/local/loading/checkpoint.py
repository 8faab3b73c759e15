"""A model's configuration, tokenizer and chat template, read through transformers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers
from attrs import frozen
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)
from transformers.utils import logging

from agents.errors import AgentStopped
from agents.local.loading.hub import one_line
from domains import InputError

_VOCABULARY_FILES = ("tokenizer.json", "vocab*", "*.model", "*.tiktoken", "tekken.json")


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
        return self.load(transformers.AutoConfig)

    @property
    def text_config(self) -> Any:
        return self.config.get_text_config()

    @property
    def takes_images(self) -> bool:
        return self.config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    @property
    def context_length(self) -> int | None:
        return getattr(self.text_config, "max_position_embeddings", None)

    def require_causal(self) -> None:
        """Refuse a model whose configuration shows that it does not predict each token from those before."""
        config = self.text_config
        is_decoder = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
        is_masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not is_decoder
        if self.config.is_encoder_decoder:
            kind = "an encoder-decoder model"
        elif is_masked or getattr(config, "use_bidirectional_attention", None) in (True, "all"):
            kind = "a masked model, which would see the label that it scores"
        else:
            return
        raise InputError(f"{self.name} is {kind}. Labels are scored with a causal (left-to-right) model.")

    @cached_property
    def tokenizer(self) -> Any:
        try:
            found = self.load(transformers.AutoTokenizer)
        except AgentStopped:
            folder = Path(self.name)
            if not folder.is_dir() or any(any(folder.glob(pattern)) for pattern in _VOCABULARY_FILES):
                raise
        else:
            # For some models, transformers makes up an empty tokenizer where the vocabulary is missing.
            if set(found.encode("a word", add_special_tokens=False)) - set(found.all_special_ids):
                return found
        raise InputError(
            f"{self.name} has no tokenizer. Save the one that it was trained with beside its weights: "
            "tokenizer.save_pretrained(folder)."
        )

    @cached_property
    def processor(self) -> Any:
        """What prepares images. It may need torch or torchvision, so text never goes through it."""
        from transformers.models.auto.processing_auto import PROCESSOR_MAPPING

        stock: Any = PROCESSOR_MAPPING.get(type(self.config), None)
        if stock is None or "video_processor" not in stock.get_attributes():
            processor = self.load(transformers.AutoProcessor)
        else:
            processor = self.load(_without_video(stock), video_processor=None)
        if hasattr(getattr(processor, "image_processor", None), "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        return processor

    @cached_property
    def template(self) -> str | None:
        found = self.tokenizer.chat_template
        if self.takes_images:
            settings, _ = self._read(transformers.ProcessorMixin.get_processor_dict)
            found = settings.get("chat_template") or found
        return found.get("default") if isinstance(found, dict) else found

    @cached_property
    def stop_tokens(self) -> set[str]:
        """The tokens at which the model's makers say that it stops."""
        sources = [self.tokenizer, self.config, self.text_config]
        with suppress(AgentStopped):
            sources.append(self.load(transformers.GenerationConfig))
        ids: list[int | None] = []
        for source in sources:
            found = getattr(source, "eos_token_id", None)
            ids += found if isinstance(found, list) else [found]
        return {token.content for id_, token in self.tokenizer.added_tokens_decoder.items() if id_ in ids}

    def load(self, kind: Any, **options: Any) -> Any:
        """Call `from_pretrained` of a transformers class on this model, never running the model's code."""
        if kind.__name__.startswith("Auto"):
            options["trust_remote_code"] = False
        return self._read(kind.from_pretrained, **options)

    def _read(self, function: Callable[..., Any], **options: Any) -> Any:
        if not Path(self.name).is_dir():
            options["revision"] = self.revision
        try:
            with quietly():
                return function(self.name, **options)
        except Exception as error:
            raise AgentStopped(f"{self.name} could not be loaded. {one_line(error)}") from error


def _without_video(stock: Any) -> type:
    """A processor's class without its video part, which needs torchvision. No stimulus is a video."""
    parts = [part for part in stock.get_attributes() if part != "video_processor"]

    class DropsVideo(transformers.ProcessorMixin):
        def __init__(self, *arguments: Any, video_processor: None = None, **options: Any) -> None:
            super().__init__(*arguments, **options)

    return type(stock.__name__, (stock, DropsVideo), {"get_attributes": staticmethod(lambda: parts)})
