"""The log-probability agent's settings, and its part in a run."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import define, field

from agents.context import Context, Preflight
from agents.errors import AgentStopped
from agents.interface import StatedIdentity, Tag
from agents.language import PAPER_TEMPERATURE, PAPER_TOP_P, LanguageAgent
from agents.learner import Learner
from agents.local.loading import hub
from agents.sampling import LabelScorer, WholeLabelLearner
from agents.trials import Choice, Lesson, Trial
from domains import Description, InputError
from domains.errors import unknown

if TYPE_CHECKING:
    from agents.local.local_setup import LocalSetup
    from agents.local.scheduling.scorer import ScorerPool

DTYPES = ("auto", "float32", "bfloat16", "float16")
# The more questions share a tree, the fewer tokens each adds. This affects rounding, so it is no setting.
BATCH_SIZE = 512


def _as_text(model: str | Path) -> str:
    return fspath(model)


def _require_extra() -> None:
    if missing := [name for name in ("torch", "transformers", "accelerate") if find_spec(name) is None]:
        raise InputError(f'A local model needs {missing[0]}. In the clone, run: pip install ".[local]"')


@define(slots=False, eq=False)
class LogProbAgent(LanguageAgent):
    """Scores every label with a transformers model, and draws one.

    `model` is a hub id or a folder, and `revision` a branch, tag, commit or pattern. `chat` says whether to
    use the model's chat template; None decides where that is clear. `cache_gb` bounds the memory of the
    cached prompts of all the generations under way; None goes by the memory that is free.
    """

    model: str = field(converter=_as_text)
    revision: str | None = field(default=None, kw_only=True)
    dtype: str = field(default="auto", kw_only=True)
    device: str = field(default="auto", kw_only=True)
    temperature: float = field(default=PAPER_TEMPERATURE, kw_only=True)
    top_p: float = field(default=PAPER_TOP_P, kw_only=True)
    chat: bool | None = field(default=None, kw_only=True)
    cache_gb: float | None = field(default=None, kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity(
        "logprob", ("model", "revision", "temperature", "top_p")
    )
    # What `dtype` and `chat` resolve to is among the facts, so "auto" may later be spelled out.
    free_settings: ClassVar[tuple[str, ...]] = ("device", "cache_gb", "dtype", "chat")
    never_blocks: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise unknown("dtype", self.dtype, DTYPES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise unknown("device", self.device, ("auto", "cpu", "cuda", "cuda:0", "mps"))
        for name, valid, rule in (
            ("model", self.model.strip(), "a hub id or a folder"),
            ("temperature", 0 <= self.temperature < math.inf, "0 or more"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("cache_gb", self.cache_gb is None or self.cache_gb > 0, "above 0"),
            ("chat", self.chat is None or isinstance(self.chat, bool), "true or false"),
            ("revision", self.revision is None or not Path(self.model).is_dir(), "left out for a folder"),
        ):
            if not valid:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)!r}.")
        self._setup: LocalSetup | None = None
        self._scorers: ScorerPool | None = None

    @property
    def batch_size(self) -> int:
        return BATCH_SIZE

    @property
    def exclusive(self) -> Hashable:
        if self._setup:
            return self._setup.weights_key
        return ("weights", self.model, self.revision, self.dtype, self.device)

    @property
    def prefers_gpu(self) -> bool:
        return self.device == "auto" or self.device.startswith("cuda")

    @property
    def tokens_per_picture(self) -> int:
        return (self._setup and self._setup.prompts.picture_tokens) or super().tokens_per_picture

    def settings(self) -> dict[str, Any]:
        folder = Path(self.model)
        if not folder.is_dir():
            return super().settings() | {"weights": None}
        # A folder counts by its contents, so the study may move to another path, and new weights are refused.
        return super().settings() | {"model": folder.name, "weights": hub.fingerprint(folder)}

    def describe(self) -> Description:
        departures = [
            "Temperature and top-p apply to whole labels, not to tokens; the paper does not say which."
        ]
        for name, papers in (("temperature", PAPER_TEMPERATURE), ("top_p", PAPER_TOP_P)):
            if getattr(self, name) != papers:
                departures.append(f"{name} is {getattr(self, name)}; the paper's is {papers}.")
        return Description(
            "was a language model whose labels were sampled by their log-probabilities", departures
        )

    def variants(self) -> Sequence[Mapping[str, Tag]]:
        if self.revision is None or not hub.is_pattern(self.revision):
            return ()
        _require_extra()
        return [{"revision": name} for name in hub.matching_revisions(self.model, self.revision)]

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        _require_extra()
        try:
            self._setup = await asyncio.to_thread(self._set_up, preflight)
        except AgentStopped as error:
            if not preflight.planning:
                raise
            preflight.unchecked.append(f"The prompts' length and the chat template are unchecked: {error}")
            return {} if self.chat is None else {"chat": self.chat}
        return self._setup.facts

    def _set_up(self, preflight: Preflight) -> "LocalSetup":
        from agents.local.encoding.preparation import prepare_prompts
        from agents.local.local_setup import LocalSetup

        prompts = prepare_prompts(self.model, self.revision, self.wording, self.chat, preflight)
        return LocalSetup.choose(prompts, self.dtype, self.device, preflight)

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        if self._setup is None:
            raise RuntimeError("Await `prepare` before entering `running`.")
        async with self._setup.scorers(context, self.memory, self.cache_gb, self.batch_size) as self._scorers:
            try:
                yield
            finally:
                self._scorers = None

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[Learner]:
        async with self._open_scorers().open(lesson) as scorer:
            yield self._learner(scorer)

    async def choose(self, trial: Trial) -> Choice:
        return (await self.choose_batch([trial]))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        learner = self.current_learner or self._learner(self._open_scorers().scorer_for(trials[0]))
        return await learner.choose_batch(trials)

    def _learner(self, scorer: LabelScorer) -> Learner:
        return WholeLabelLearner(scorer, self.temperature, self.top_p)

    def _open_scorers(self) -> "ScorerPool":
        if self._scorers is None:
            raise RuntimeError("A LogProbAgent answers only inside `running`.")
        return self._scorers

    def __getstate__(self) -> dict[str, Any]:
        """A copy for a cluster's worker is prepared anew there, on that machine's hardware."""
        return vars(self) | {"_setup": None, "_scorers": None}
