"""Time the label scorer through `run`, beside its peers, on the same prompts: `python benchmarks/labels.py`.

It needs `llama-cpp-python` built from source, and SmolLM2-135M-Instruct as a bfloat16 GGUF file in
IICLL_GGUF. Each peer's answers are checked against ours. The output is the table in docs/speed.md.
"""

import argparse
import os
import sys
import time
from statistics import mean
from unittest import mock

import numpy as np
from processes import in_new_process
from recording import FULL, matrix_rate, record

from agents import SlidingWindow, Wording
from agents.local.fast_path.tuning import processor_name
from agents.local.loading.hardware import fast_dtype
from domains import ShepardCircles
from simulation import Chains, Naming

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
AVX2_SWITCHES = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
SHORT_WORDING = {"example": "{stimulus} -> {label}", "question": "{stimulus} -> ", "decimals": 1}


def _time_peer(name, settings, trials):
    """The seconds that each trial takes. The first also fills the peer's cache."""
    import peers

    score, seconds = getattr(peers, name)(*settings), []
    for _, turns, labels, ours in trials:
        start = time.perf_counter()
        scores = np.array(score(turns, labels))
        seconds.append(time.perf_counter() - start)
        gap = np.ptp(scores - ours)
        assert gap < (0.1 if "float32" in settings else 1.5), f"{name} is {gap} from our log-probabilities"
    return seconds


def one_chain(size, **options):
    return {"chains": Chains(vocabulary_sizes=[size], replicates=1, generations=1, **options)}


class Table:
    """The rows for one kind of processor."""

    def __init__(self, kind, dtype, repeats):
        self.kind, self.dtype, self.repeats = kind, dtype, repeats
        self.rate = in_new_process(matrix_rate, dtype)

    def ours(self, task, timed=None, domain=None, **settings):
        settings = {"model": TEXT, "dtype": self.dtype, "device": "cpu"} | settings
        return in_new_process(record, settings, task, timed, domain=domain)

    def cached_peers(self, trials, chat=True, whole=None):
        """Seconds a trial of each. In a generation of `whole` trials, filling the cache counts too."""

        def seconds(name, *more):
            first, *others = in_new_process(_time_peer, name, (TEXT, self.dtype, chat, *more), trials)
            return (first + mean(others) * (whole - 1)) / whole if whole else mean(others)

        return [seconds("CachedTransformers"), min(seconds("LlamaCpp", flash) for flash in (True, False))]

    def row(self, name, ours, others=()):
        seconds = ours.seconds_per_trial
        cells = [f"{other:.3g} ({other / seconds:.2f}x)" for other in others] + [""] * (2 - len(others))
        share = f"{ours.operations / ours.seconds / self.rate:.0%} of {self.rate / 1e9:.0f} GFLOP/s"
        cells = [name, f"{self.kind}, {self.dtype}", f"{seconds:.3g}", *cells, share, ours.notes["kernels"]]
        print(f"| {' | '.join(cells)} |", flush=True)

    def chain(self, size=6):
        ours = self.ours(one_chain(size, comprehension_check=False), range(FULL, FULL + self.repeats + 1))
        self.row(f"Chain, k = {size}", ours, self.cached_peers(ours.trials))

    def short(self):
        ours = self.ours(one_chain(6), memory=SlidingWindow(0), wording=Wording(**SHORT_WORDING), chat=False)
        others = self.cached_peers(ours.trials[-10 * self.repeats :], chat=False, whole=len(ours.trials))
        self.row("`window = 0`, short prompts, k = 6", ours, others)

    def naming(self):
        ours = self.ours({"naming": Naming()})
        self.row("Naming, 14 labels", ours, self.cached_peers(ours.trials[: 5 * self.repeats]))

    def sizes(self):
        self.chain(2)
        self.chain(14)

    def stride(self):
        ours = self.ours(one_chain(6, comprehension_check=False), range(20, 40), memory=SlidingWindow(10, 10))
        self.row("Chain, k = 6, `stride = 10`", ours)

    def minicons(self):
        ours = self.ours(one_chain(6, comprehension_check=False), range(FULL, FULL + self.repeats + 1))
        others = in_new_process(_time_peer, "Minicons", (TEXT, self.dtype, True), ours.trials[-1:])
        self.row("Chain, k = 6, against minicons", ours, others)

    def images(self):
        timed = range(FULL, FULL + 3 * self.repeats)
        ours = self.ours(one_chain(2, comprehension_check=False), timed, ShepardCircles(), model=VISION)
        others = in_new_process(_time_peer, "UncachedVision", (VISION, self.dtype), ours.trials[-1:])
        self.row("Image chain, k = 2, against uncached passes", ours, others)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["chain", "short", "naming"]
    parser.add_argument(
        "--jobs", nargs="+", default=usual, choices=[*usual, "sizes", "stride", "minicons", "images"]
    )
    parser.add_argument("--kinds", nargs="+", default=["native", "AVX2"], choices=["native", "AVX2"])
    parser.add_argument(
        "--llama-avx2", metavar="FOLDER", help="where llama-cpp-python built for AVX2 is installed"
    )
    parser.add_argument("--repeats", type=int, default=2, help="timed chain trials of each cached peer")
    options = parser.parse_args()
    print(f"{processor_name()}\n")
    print("| Seconds a trial | Instructions | iicll | transformers | llama.cpp | Matrix rate | Kernels |")
    print("|---" * 7 + "|")
    for kind in options.kinds:
        is_native = kind == "native"
        # New processes inherit both the variables and the import path.
        path = sys.path if is_native or not options.llama_avx2 else [options.llama_avx2, *sys.path]
        with (
            mock.patch.dict(os.environ, {} if is_native else AVX2_SWITCHES),
            mock.patch.object(sys, "path", path),
        ):
            table = Table(kind, fast_dtype("cpu") if is_native else "float32", options.repeats)
            for job in options.jobs:
                getattr(table, job)()


if __name__ == "__main__":
    main()
