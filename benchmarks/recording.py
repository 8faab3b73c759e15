"""What the benchmarks of local models share: a run whose trials are timed, and the machine's matrix rate."""

import asyncio
import tempfile
import time

import numpy as np
import torch
from attrs import Factory, define

from agents import ChainStopped, LogProbAgent
from agents.local.fast_path import onednn
from agents.local.scoring.model import LoadedModel
from domains import WCSColors
from simulation import Scoring, Study, run

# The first trial on which the window slides. Earlier ones are cheaper, and are not timed.
FULL = 11


@define
class Recording:
    """The timed part of a run. Each of `trials` is (chain, turns, labels, log-probabilities)."""

    seconds: float = 0.0
    operations: float = 0.0
    trials: list = Factory(list)
    notes: dict = Factory(dict)

    @property
    def seconds_per_trial(self):
        return self.seconds / len(self.trials)


def record(agent_settings, task, timed=None, chains=1, domain=None):
    """Run a study's `task`, and time the production trials at the positions `timed`, or else every trial.

    The clock starts when all the `chains` have come to the first of those positions.
    """
    recording, starts, all_ready, run_steps = Recording(), [], asyncio.Barrier(chains), LoadedModel.run_steps

    class Timed(LogProbAgent):
        def running(self, context):
            return super().running(NotingContext(context, recording.notes))

        async def choose_batch(self, trials):
            position = trials[0].position
            if timed and position == timed.stop:
                raise ChainStopped("The benchmark has enough trials.")
            if timed and position == timed.start:
                await all_ready.wait()
            is_timed = not timed or position in timed
            if is_timed:
                starts.append(time.perf_counter())
            choices = await super().choose_batch(trials)
            if is_timed:
                recording.seconds = time.perf_counter() - starts[0]
                answered.extend(zip(trials, choices, strict=True))
            return choices

    def counting(loaded, steps):
        if starts:
            recording.operations += sum(operations(loaded.model.config, step.tree) for step in steps)
        return run_steps(loaded, steps)

    agent, answered, scoring = Timed(**agent_settings), [], Scoring(need="uniform", references=[])
    study = Study(domain=domain or WCSColors(), agents={"timed": agent}, scoring=scoring, **task)
    LoadedModel.run_steps = counting
    try:
        with tempfile.TemporaryDirectory() as folder:
            results = run(study, folder, progress=False, report=False)
    finally:
        LoadedModel.run_steps = run_steps
    assert answered, f"no trial was answered: {results}"
    for trial, choice in answered:
        turns = [(m.role, [getattr(p, "data", p) for p in m.parts]) for m in agent.wording.messages(trial)]
        chain = (trial.place.vocabulary_size, trial.place.replicate)
        recording.trials.append((chain, turns, trial.labels, np.array(list(choice.log_probs.values()))))
    return recording


@define
class NotingContext:
    """Passes on what a local model asks of a run, and keeps what it records."""

    context: object
    notes: dict

    async def share(self, key, open):
        return await self.context.share(key, open)

    def record(self, name, value):
        self.notes[name] = value


def operations(model_config, tree):
    """The multiplications and additions in matrix products that a Llama-shaped model needs for a tree.

    Masked attention scores do not count, and nor does the last layer's work on rows that are never read.
    """
    config = model_config.get_text_config()
    width, layers = config.hidden_size, config.num_hidden_layers
    key_width = config.num_key_value_heads * config.head_dim
    rows = (layers - 1) * len(tree) + len(tree.wanted)
    keys_seen = (layers - 1) * int((tree.places + 1).sum()) + int((tree.places[tree.wanted] + 1).sum())
    products = layers * len(tree) * 2 * width * key_width
    products += rows * width * (2 * width + 3 * config.intermediate_size)
    products += keys_seen * 2 * width + len(tree.wanted) * width * config.vocab_size
    return 2.0 * products


def matrix_rate(dtype_name, device="cpu", size=2048):
    """Operations a second in one large product of random matrices, with the fastest library at hand."""
    dtype = getattr(torch, dtype_name)
    layers = [torch.nn.Linear(size, size, bias=False, dtype=dtype, device=device)]
    if device == "cpu" and onednn.is_usable(dtype):
        layers.append(onednn.PackedLinear(layers[0]))
    inputs, seconds = torch.randn(size, size, dtype=dtype, device=device), []
    with torch.inference_mode():
        for layer in layers * 5:
            start = time.perf_counter()
            for _ in range(1 if device == "cpu" else 100):
                output = layer(inputs)
            output[0, 0].item()  # waits for a GPU
            seconds.append((time.perf_counter() - start) / (1 if device == "cpu" else 100))
    return 2 * size**3 / min(seconds)
