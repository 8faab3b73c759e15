"""The log-probability learner's settings, and its part in a run."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import structlog
from attrs import define, field, frozen

from agents.context import Context, Preflight
from agents.errors import AgentStopped
from agents.interface import Tag
from agents.language import PAPER_TEMPERATURE, PAPER_TOP_P, LanguageAgent
from agents.local import hub
from agents.local.sampling import sample
from agents.randomness import Place
from agents.trials import Choice, Lesson, Trial
from domains import InputError
from domains.errors import unknown

if TYPE_CHECKING:
    from agents.local.lengths import Lengths
    from agents.local.worker import Worker
    from agents.local.workspace import Workspace

log = structlog.get_logger()

DTYPES = ("auto", "float32", "bfloat16", "float16")
# Part of what fixes a trial's rounding, so it is no setting.
BATCH_SIZE = 8


def _as_text(model: str | Path) -> str:
    return fspath(model)


def _require_extra() -> None:
    if missing := [name for name in ("torch", "transformers", "accelerate") if find_spec(name) is None]:
        raise InputError(f'A local model needs {missing[0]}. In the clone, run: pip install ".[local]"')


@frozen
class _Prepared:
    """What `prepare` settled. `picture_tokens` is 0 where the stimuli are text."""

    revision: str
    dtype: str
    device: str
    chat: bool
    history: int
    picture_tokens: int


@frozen
class _Running:
    """`spare` serves the trials that come outside `learning`."""

    worker: "Worker"
    lengths: "Lengths"
    history: int
    spare: "Workspace"
    workspaces: "dict[Place, Workspace]"


@define(slots=False, eq=False)
class LogProbAgent(LanguageAgent):
    """Scores every label with a transformers model, and draws one.

    `model` is a hub id or a folder, and `revision` a branch, tag, commit or pattern. `chat` says whether to
    use the model's chat template; None decides where that is clear. `cache_gb` bounds the memory of the
    cached prompts of all the generations under way.
    """

    model: str = field(converter=_as_text)
    revision: str | None = field(default=None, kw_only=True)
    dtype: str = field(default="auto", kw_only=True)
    device: str = field(default="auto", kw_only=True)
    temperature: float = field(default=PAPER_TEMPERATURE, kw_only=True)
    top_p: float = field(default=PAPER_TOP_P, kw_only=True)
    chat: bool | None = field(default=None, kw_only=True)
    cache_gb: float = field(default=4.0, kw_only=True)

    # What `dtype` and `chat` resolve to is among the facts, so "auto" may later be spelled out.
    free_settings: ClassVar[tuple[str, ...]] = ("device", "cache_gb", "dtype", "chat")

    def __attrs_post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise unknown("dtype", self.dtype, DTYPES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise unknown("device", self.device, ("auto", "cpu", "cuda", "cuda:0", "mps"))
        for name, valid, rule in (
            ("model", self.model.strip(), "a hub id or a folder"),
            ("temperature", 0 <= self.temperature < math.inf, "0 or more"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("cache_gb", self.cache_gb > 0, "above 0"),
            ("chat", self.chat is None or isinstance(self.chat, bool), "true or false"),
            ("revision", self.revision is None or not Path(self.model).is_dir(), "left out for a folder"),
        ):
            if not valid:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)!r}.")
        self._prepared: _Prepared | None = None
        self._running: _Running | None = None

    @property
    def batch_size(self) -> int:
        return BATCH_SIZE

    @property
    def exclusive(self) -> Hashable:
        source = self._prepared or self
        return ("weights", self.model, source.revision, source.dtype, source.device)

    @property
    def tokens_per_picture(self) -> int:
        return (self._prepared and self._prepared.picture_tokens) or super().tokens_per_picture

    def settings(self) -> dict[str, Any]:
        # A folder counts by its fingerprint, so the study may move to another path.
        folder = Path(self.model)
        return super().settings() | ({"model": folder.name} if folder.is_dir() else {})

    def variants(self) -> Sequence[Mapping[str, Tag]]:
        if self.revision is None or not hub.is_pattern(self.revision):
            return ()
        _require_extra()
        return [{"revision": name} for name in hub.matching_revisions(self.model, self.revision)]

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        _require_extra()
        try:
            self._prepared = found = await asyncio.to_thread(self._examine, preflight)
        except AgentStopped as error:
            if not preflight.planning:
                raise
            preflight.unchecked.append(f"The prompts' length and the chat template are unchecked: {error}")
            return {} if self.chat is None else {"chat": self.chat}
        return {"revision": found.revision, "dtype": found.dtype, "chat": found.chat}

    def _examine(self, preflight: Preflight) -> _Prepared:
        if hub.is_pattern(self.revision):
            raise AgentStopped(f"revision {self.revision!r} is a pattern, and has not been resolved.")
        revision = hub.resolve(self.model, self.revision, preflight.recorded.get("revision"))

        from agents.local import hardware
        from agents.local.checkpoint import Checkpoint
        from agents.local.lengths import Lengths, check_context
        from agents.local.reader import Reader

        reader = Reader(Checkpoint(self.model, revision), self.wording, self.chat)
        lengths = Lengths(reader)
        prompts = [lengths.worst(lesson, preflight.history) for lesson in preflight.lessons]
        for prompt in sorted(prompts, key=lambda prompt: prompt.length):
            check_context(reader, prompt, InputError)
        device, dtype = hardware.resolve_device(self.device), self.dtype
        if dtype == "auto":
            dtype = preflight.recorded.get("dtype") or hardware.fast_dtype(device)
        slots = max((shown.frame.tokens for prompt in prompts for shown in prompt.pictures), default=0)
        return _Prepared(revision, dtype, device, reader.chat, preflight.history, slots)

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        if (found := self._prepared) is None:
            raise RuntimeError("Await `prepare` before entering `running`.")

        from agents.local.lengths import Lengths
        from agents.local.reader import Reader
        from agents.local.worker import Worker
        from agents.local.workspace import Workspace

        opener = partial(Worker.open, self.model, found.revision, found.dtype, found.device)
        worker = await context.share(self.exclusive, opener)
        fault = await worker.fault(found.picture_tokens > 0)
        context.record("device", found.device)
        context.record("scoring_path", f"plain ({fault})" if fault else "fast")
        if fault:
            log.warning("each label takes a pass of its own, which is exact but much slower", cause=fault)
        reader = await worker.thread.call(
            partial(Reader, worker.network.checkpoint, self.wording, found.chat)
        )
        self._running = _Running(
            worker, Lengths(reader), found.history, Workspace(reader, self.memory.window), {}
        )
        try:
            yield
        finally:
            self._running = None

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[None]:
        from agents.local.workspace import Workspace

        running = self._under_way()
        worker = running.worker
        tokens = await worker.thread.call(partial(running.lengths.rows, lesson, running.history))
        async with worker.gate.room(tokens * worker.network.bytes_per_token, self.cache_gb * 1e9):
            running.workspaces[lesson.place] = Workspace(running.spare.reader, self.memory.window, tokens)
            try:
                yield
            finally:
                running.workspaces.pop(lesson.place, None)

    async def choose(self, trial: Trial) -> Choice:
        return (await self.choose_batch([trial]))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        running, scores = self._under_way(), []
        # Trials share a pass only if they share a prefix and have no history.
        for _, group in groupby(
            trials, lambda trial: trial if trial.history else (trial.examples, trial.labels)
        ):
            alike = list(group)
            scores += await running.worker.score(running.workspaces.get(alike[0].place, running.spare), alike)
        return [sample(t, s, self.temperature, self.top_p) for t, s in zip(trials, scores, strict=True)]

    def _under_way(self) -> _Running:
        if self._running is None:
            raise RuntimeError("A LogProbAgent answers only inside `running`.")
        return self._running
