"""Time the label scorer through `run`, beside its peers, on the same prompts: `python benchmarks/labels.py`.

It needs `minicons`, `llama-cpp-python` built from source, and SmolLM2-135M-Instruct as a bfloat16 GGUF file
in IICLL_GGUF. Each peer's answers are checked against ours. The output is the table in docs/speed.md.
"""

import argparse
import tempfile
import time
from statistics import mean, median

import numpy as np
import peers

from agents import AgentStopped, LogProbAgent, SlidingWindow
from domains import ShepardCircles, WCSColors
from simulation import Chains, Naming, Scoring, Study, run

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
# The first trial on which the window slides. Earlier ones are cheaper, and are not counted.
FULL = 11


def time_ours(agent, domain, count, **task):
    """The first `count` trials of a real run: each one's messages, labels, log-probabilities and end time."""
    seen, answer = [], agent.choose_batch

    async def recording(trials):
        choices = await answer(trials)
        now = time.perf_counter()
        for trial, choice in zip(trials, choices, strict=True):
            seen.append((agent.wording.messages(trial), trial.labels, list(choice.log_probs.values()), now))
        if len(seen) >= count:
            raise AgentStopped("enough")
        return choices

    agent.choose_batch = recording
    study = Study(domain=domain, agents={"a": agent}, scoring=Scoring(need="uniform", references=[]), **task)
    with tempfile.TemporaryDirectory() as folder:
        run(study, folder, progress=False, report=False)
    return seen[:count]


def time_peer(score, trials, dtype, warm=1):
    """Median seconds a trial, after `warm` trials that fill its cache."""
    seconds = []
    for messages, labels, ours, _ in trials:
        start = time.perf_counter()
        scores = np.array(score(messages, labels))
        seconds.append(time.perf_counter() - start)
        gap = np.abs(scores - np.logaddexp.reduce(scores) - ours).max()
        assert gap < (0.05 if dtype == "float32" else 1.0), f"a peer is {gap} from our log-probabilities"
    return median(seconds[warm:])


def gaps(trials):
    return np.diff([trial[-1] for trial in trials])


def chain(size):
    return {"chains": Chains(vocabulary_sizes=[size], replicates=1, generations=1, comprehension_check=False)}


def row(name, dtype, ours, **theirs):
    cells = [
        f"{s:.3g} ({s / ours:.1f}x)" if s else "" for s in map(theirs.get, ("stock", "llama", "minicons"))
    ]
    print(f"| {name} | {dtype} | {ours:.3g} | {' | '.join(cells)} |", flush=True)


def chains(size, dtype, repeats):
    trials = time_ours(LogProbAgent(TEXT, dtype=dtype), WCSColors(), FULL + 2 * repeats, **chain(size))
    ours, sample = median(gaps(trials[FULL - 1 :])), trials[FULL - 1 : FULL + repeats]
    theirs = {
        "stock": time_peer(peers.CachedTransformers(TEXT, dtype), sample, dtype),
        "llama": min(time_peer(peers.LlamaCpp(TEXT, dtype, flash), sample, dtype) for flash in (True, False)),
    }
    # Its passes are all alike, one for each label, so two of them give the time of all.
    messages, labels, log_probs, _ = sample[-1]
    two = (messages, labels[:2], log_probs[:2] - np.logaddexp(*log_probs[:2]), 0)
    theirs["minicons"] = time_peer(peers.Minicons(TEXT, dtype), [two], dtype, warm=0) * size / 2
    row(f"Chain, k = {size}", dtype, ours, **theirs)
    if (size, dtype) == (6, "bfloat16"):
        agent = LogProbAgent(TEXT, dtype=dtype, memory=SlidingWindow(10, stride=10))
        strided = mean(gaps(time_ours(agent, WCSColors(), 50, **chain(size))[19:]))
        row(f"The same, `stride = 10` ({ours / strided:.1f}x faster)", dtype, strided)


def naming(dtype, repeats):
    agent = LogProbAgent(TEXT, dtype=dtype)
    trials = time_ours(agent, WCSColors(), 20 * agent.batch_size, naming=Naming())
    sample = trials[: repeats + 1]
    row(
        "Naming, 14 labels",
        dtype,
        mean(gaps(trials[agent.batch_size - 1 :])),
        stock=time_peer(peers.CachedTransformers(TEXT, dtype), sample, dtype),
        llama=min(time_peer(peers.LlamaCpp(TEXT, dtype, flash), sample, dtype) for flash in (True, False)),
        minicons=time_peer(peers.Minicons(TEXT, dtype), sample, dtype),
    )


def images(dtype, repeats):
    trials = time_ours(LogProbAgent(VISION, dtype=dtype), ShepardCircles(), FULL + 2 * repeats, **chain(2))
    stock = time_peer(peers.UncachedVision(VISION, dtype), trials[-1:], dtype, warm=0)
    row("Image chain, k = 2 (uncached peer)", dtype, mean(gaps(trials[FULL - 1 :])), stock=stock)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[2, 6, 14])
    parser.add_argument("--dtypes", nargs="*", default=["bfloat16", "float32"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chains-only", action="store_true")
    options = parser.parse_args()
    print(
        "| Seconds a trial | dtype | iicll | transformers | llama.cpp | minicons |\n|---|---|---|---|---|---|"
    )
    for dtype in options.dtypes:
        for size in options.sizes:
            chains(size, dtype, options.repeats)
    if not options.chains_only:
        naming(options.dtypes[0], options.repeats)
        images(options.dtypes[0], options.repeats)


if __name__ == "__main__":
    main()
