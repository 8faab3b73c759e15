"""The log-probability agent's settings, and its part in a run."""

import asyncio
import math
import re
import warnings
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import define, field, fields_dict

from agents.context import Context, Preflight
from agents.errors import AgentStopped
from agents.hosted.credentials import check_address, check_variable_name
from agents.interface import StatedIdentity, Tag
from agents.keys import remember_keys_in
from agents.language import PAPER_TEMPERATURE, PAPER_TOP_P, LanguageAgent
from agents.learner import Learner
from agents.local.loading import hub
from agents.sampling import Calibration, WholeLabelLearner
from agents.trials import Choice, Lesson, Trial
from domains import Description, InputError
from domains.errors import unknown

if TYPE_CHECKING:
    from agents.local.local_setup import LocalSetup
    from agents.local.scheduling.scorer import ScorerPool
    from agents.local.servers.scorer import ServerScorers
    from agents.local.servers.server_setup import ServerSetup

DTYPES = ("auto", "float32", "bfloat16", "float16")
SERVERS = ("vllm", "llama.cpp")
# The more questions share a tree, the fewer tokens each adds. This affects rounding, so it is no setting.
BATCH_SIZE = 512


def _as_text(model: str | Path) -> str:
    return fspath(model)


def _require_extra(server: str | None) -> None:
    # In a notebook, importing the extra warns that its progress bars are plain text for want of ipywidgets.
    warnings.filterwarnings("ignore", "IProgress not found")
    if server:
        if find_spec("transformers") is None:
            raise InputError('A served model needs its tokenizer. In the clone, run: pip install ".[server]"')
    elif missing := [name for name in ("torch", "transformers", "accelerate") if find_spec(name) is None]:
        raise InputError(f'A local model needs {missing[0]}. In the clone, run: pip install ".[local]"')


@define(slots=False, eq=False)
class LogProbAgent(LanguageAgent):
    """Scores every label with a transformers model, and draws one.

    `model` is a hub id or a folder, and `revision` a branch, tag, commit or pattern. `chat` says whether to
    use the model's chat template; None decides where that is clear. `cache_gb` bounds the memory of the
    cached prompts of all the generations under way; None goes by the memory that is free.
    `calibrate` subtracts each word's mean log-probability over the training stimuli before a word is drawn.

    With `server` and `base_url`, vLLM or llama.cpp holds the weights, and `model` gives only the tokenizer
    and the template. `concurrency`, `timeout` and `patience` are then as for a hosted agent.
    """

    model: str = field(converter=_as_text)
    revision: str | None = field(default=None, kw_only=True)
    dtype: str = field(default="auto", kw_only=True)
    device: str = field(default="auto", kw_only=True)
    temperature: float = field(default=PAPER_TEMPERATURE, kw_only=True)
    top_p: float = field(default=PAPER_TOP_P, kw_only=True)
    calibrate: bool = field(default=False, kw_only=True)
    chat: bool | None = field(default=None, kw_only=True)
    cache_gb: float | None = field(default=None, kw_only=True)
    server: str | None = field(default=None, kw_only=True)
    base_url: str | None = field(default=None, kw_only=True, validator=check_address)
    api_key_env: str | None = field(default=None, kw_only=True, validator=check_variable_name)
    concurrency: int = field(default=32, kw_only=True)
    timeout: float = field(default=600.0, kw_only=True)
    patience: float = field(default=3600.0, kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity(
        "logprob",
        ("model", "revision", "temperature", "top_p", "server", "calibrate"),
        added={"server": None, "calibrate": False},
    )
    # What `dtype` and `chat` resolve to is among the facts, so "auto" may later be spelled out.
    free_settings: ClassVar[tuple[str, ...]] = (
        *("device", "cache_gb", "dtype", "chat"),
        *("base_url", "api_key_env", "concurrency", "timeout", "patience"),
    )
    never_blocks: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise unknown("dtype", self.dtype, DTYPES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise unknown("device", self.device, ("auto", "cpu", "cuda", "cuda:0", "mps"))
        if self.server not in (None, *SERVERS):
            raise unknown("server", self.server, SERVERS)
        if bool(self.server) != bool(self.base_url):
            raise InputError("server and base_url go together. Give both, or neither to load the model here.")
        if self.server and (self.dtype, self.device, self.cache_gb) != ("auto", "auto", None):
            raise InputError("The server decides dtype, device and cache_gb, so leave them out.")
        for name, valid, rule in (
            ("concurrency", self.concurrency >= 1, "1 or more"),
            ("timeout", 0 < self.timeout < math.inf, "above 0"),
            ("patience", self.patience > 0, "above 0"),
            ("model", self.model.strip(), "a hub id or a folder"),
            ("temperature", 0 <= self.temperature < math.inf, "0 or more"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("cache_gb", self.cache_gb is None or self.cache_gb > 0, "above 0"),
            ("calibrate", isinstance(self.calibrate, bool), "true or false"),
            ("chat", self.chat is None or isinstance(self.chat, bool), "true or false"),
            ("revision", self.revision is None or not Path(self.model).is_dir(), "left out for a folder"),
        ):
            if not valid:
                raise InputError(f"{name} must be {rule}, not {getattr(self, name)!r}.")
        remember_keys_in({"base_url": self.base_url, "api_key_env": self.api_key_env})
        self._setup: LocalSetup | None = None
        self._server_setup: ServerSetup | None = None
        self._scorers: ScorerPool | ServerScorers | None = None

    @property
    def batch_size(self) -> int:
        return 1 if self.server else BATCH_SIZE

    @property
    def suits_cluster(self) -> bool:
        return not self.server

    @property
    def exclusive(self) -> Hashable:
        if self.server:
            return None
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
        if self.calibrate:
            departures.append(
                "Answers are calibrated (after Zhou et al. 2024): each label's mean log-probability over the "
                "training stimuli, or in naming over all stimuli, is subtracted before a label is drawn. "
                "This favours using the words equally, and the paper does not do it."
            )
        text = "was a language model whose labels were sampled by their log-probabilities"
        if self.server:
            text += f", as computed by a {self.server} server"
            departures.append("The precision of the weights, and any quantisation, are the server's.")
        return Description(text, departures)

    def variants(self) -> Sequence[Mapping[str, Tag]]:
        if self.revision is None or not hub.is_pattern(self.revision):
            return ()
        _require_extra(self.server)
        return [{"revision": name} for name in hub.matching_revisions(self.model, self.revision)]

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        _require_extra(self.server)
        try:
            return await asyncio.to_thread(self._set_up_server if self.server else self._set_up, preflight)
        except AgentStopped as error:
            if not preflight.planning:
                raise
            preflight.unchecked.append(f"The prompts' length and the chat template are unchecked: {error}")
            return {} if self.chat is None else {"chat": self.chat}

    def _set_up(self, preflight: Preflight) -> Mapping[str, Any]:
        from agents.local.encoding.preparation import prepare_prompts
        from agents.local.local_setup import LocalSetup

        prompts = prepare_prompts(self.model, self.revision, self.wording, self.chat, preflight)
        self._setup = LocalSetup.choose(prompts, self.dtype, self.device, preflight)
        return self._setup.facts

    def _set_up_server(self, preflight: Preflight) -> Mapping[str, Any]:
        from agents.local.encoding.preparation import prepare_prompts
        from agents.local.servers.server_setup import ServerAddress, ServerSetup, require_text

        require_text(preflight)
        prompts = prepare_prompts(self.model, self.revision, self.wording, self.chat, preflight)
        address = ServerAddress(**{name: getattr(self, name) for name in fields_dict(ServerAddress)})
        self._server_setup = ServerSetup.of(prompts, address, preflight)
        return prompts.facts

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        scorers: AbstractAsyncContextManager[ScorerPool | ServerScorers]
        if self._server_setup:
            scorers = self._server_setup.scorers(context)
        elif self._setup:
            scorers = self._setup.scorers(context, self.memory, self.cache_gb, self.batch_size)
        else:
            raise RuntimeError("Await `prepare` before entering `running`.")
        async with scorers as self._scorers:
            try:
                yield
            finally:
                self._scorers = None

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[Learner]:
        async with self._open_scorers().open(lesson) as scorer:
            calibration = await Calibration.measure(scorer, lesson) if self.calibrate else None
            yield WholeLabelLearner(scorer, self.temperature, self.top_p, calibration)

    async def choose(self, trial: Trial) -> Choice:
        return (await self.choose_batch([trial]))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        learner = self.current_learner or self._learner_without_lesson(trials[0])
        return await learner.choose_batch(trials)

    def _learner_without_lesson(self, trial: Trial) -> Learner:
        if self.calibrate:
            raise InputError("With calibrate, ask the learner that `learning` yields: the bias is its own.")
        return WholeLabelLearner(self._open_scorers().scorer_for(trial), self.temperature, self.top_p)

    def _open_scorers(self) -> "ScorerPool | ServerScorers":
        if self._scorers is None:
            raise RuntimeError("A LogProbAgent answers only inside `running`.")
        return self._scorers

    def __getstate__(self) -> dict[str, Any]:
        """A copy for a cluster's worker is prepared anew there, on that machine's hardware."""
        return vars(self) | {"_setup": None, "_server_setup": None, "_scorers": None}
