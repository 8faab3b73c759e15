"""Time the label scorer through `run`, beside its peers, on the same prompts: `python benchmarks/labels.py`.

It needs `minicons`, `llama-cpp-python` built from source, and SmolLM2-135M-Instruct as a bfloat16 GGUF file
in IICLL_GGUF. Each peer's answers are checked against ours. The output is the table in docs/speed.md.
"""

import argparse
import tempfile
import time
from statistics import mean, median

import numpy as np
from processes import in_new_process

from agents import AgentStopped, LogProbAgent, SlidingWindow
from domains import ShepardCircles, WCSColors
from simulation import Chains, Naming, Scoring, Study, run

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
# The first trial on which the window slides. Earlier ones are cheaper, and are not counted.
FULL = 11


def _ours(model, dtype, size, count, stride=1):
    """Stop a real run after `count` trials. Return the seconds that each took, and what each was."""
    agent = LogProbAgent(model, dtype=dtype, memory=SlidingWindow(10, stride))
    times, seen, answer = [time.perf_counter()], [], agent.choose_batch

    async def recording(trials):
        choices = await answer(trials)
        for trial, choice in zip(trials, choices, strict=True):
            turns = [
                (m.role, [getattr(p, "data", p) for p in m.parts]) for m in agent.wording.messages(trial)
            ]
            seen.append((turns, trial.labels, np.array(list(choice.log_probs.values()))))
            times.append(time.perf_counter())
        if len(seen) >= count:
            raise AgentStopped("enough")
        return choices

    agent.choose_batch = recording
    chains = size and Chains(vocabulary_sizes=[size], replicates=1, generations=1, comprehension_check=False)
    study = Study(
        domain=ShepardCircles() if model == VISION else WCSColors(),
        agents={"a": agent},
        scoring=Scoring(need="uniform", references=[]),
        **{"chains": chains} if chains else {"naming": Naming()},
    )
    with tempfile.TemporaryDirectory() as folder:
        run(study, folder, progress=False, report=False)
    return np.diff(times)[:count], seen[:count]


def _theirs(name, settings, trials):
    """Median seconds a trial. Of several, the first only fills the peer's cache."""
    import peers

    score, seconds = getattr(peers, name)(*settings), []
    for turns, labels, ours in trials:
        start = time.perf_counter()
        scores = np.array(score(turns, labels))
        seconds.append(time.perf_counter() - start)
        gap = np.ptp(scores - ours)
        assert gap < (0.1 if "float32" in settings else 1.5), f"{name} is {gap} from our log-probabilities"
    return median(seconds[1:] or seconds)


def ours(*arguments, **options):
    return in_new_process(_ours, *arguments, **options)


def theirs(name, settings, trials):
    return in_new_process(_theirs, name, settings, trials)


def cached_peers(dtype, trials):
    llama = min(theirs("LlamaCpp", (TEXT, dtype, flash), trials) for flash in (True, False))
    return theirs("CachedTransformers", (TEXT, dtype), trials), llama


def row(name, dtype, seconds, others=()):
    cells = [f"{other:.3g} ({other / seconds:.1f}x)" for other in others] + [""] * (3 - len(others))
    print(f"| {name} | {dtype} | {seconds:.3g} | {' | '.join(cells)} |", flush=True)


def chains(size, dtype, repeats):
    seconds, trials = ours(TEXT, dtype, size, FULL + 3 * repeats)
    sliding = median(seconds[FULL:])
    # minicons makes a like pass for each label. Past 6 labels its logits outgrow the memory, so two stand in.
    turns, labels, log_probs = trials[-1]
    some = size if size <= 6 else 2
    minicons = theirs("Minicons", (TEXT, dtype), [(turns, labels[:some], log_probs[:some])]) * size / some
    row(f"Chain, k = {size}", dtype, sliding, (*cached_peers(dtype, trials[-repeats - 1 :]), minicons))
    if (size, dtype) == (6, "bfloat16"):
        strides(size, dtype)


def strides(size, dtype):
    """Runs of each kind in turn, because a shared machine's speed drifts from one minute to the next."""
    pairs = [[mean(ours(TEXT, dtype, size, 40, stride=s)[0][20:]) for s in (1, 10)] for _ in range(3)]
    gain, strided = median(one / ten for one, ten in pairs), median(ten for _, ten in pairs)
    row(f"The same with `stride = 10` ({gain:.1f}x faster)", dtype, strided)


def naming(dtype, repeats):
    seconds, trials = ours(TEXT, dtype, None, 80)
    sample = trials[: 3 * repeats]
    others = (*cached_peers(dtype, sample), theirs("Minicons", (TEXT, dtype), sample))
    row("Naming, 14 labels", dtype, mean(seconds[8:]), others)


def images(dtype, repeats):
    seconds, trials = ours(VISION, dtype, 2, FULL + 3 * repeats)
    uncached = theirs("UncachedVision", (VISION, dtype), trials[-1:])
    row("Image chain, k = 2, against uncached passes", dtype, mean(seconds[FULL:]), [uncached])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[2, 6, 14], help="in bfloat16")
    parser.add_argument("--float32-sizes", type=int, nargs="*", default=[6])
    parser.add_argument("--repeats", type=int, default=2, help="timed trials of each cached peer")
    options = parser.parse_args()
    print(
        "| Seconds a trial | dtype | iicll | transformers | llama.cpp | minicons |\n|---|---|---|---|---|---|"
    )
    for dtype, sizes in (("bfloat16", options.sizes), ("float32", options.float32_sizes)):
        for size in sizes:
            chains(size, dtype, options.repeats)
    naming("bfloat16", options.repeats)
    images("bfloat16", options.repeats)


if __name__ == "__main__":
    main()
