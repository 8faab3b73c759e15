"""Small runs to report on, most of them in a domain whose bound is solved in a moment."""

from contextlib import asynccontextmanager

import numpy as np
import pandas as pd
import pytest
from attrs import define

from agents import (
    Agent,
    ChainStopped,
    Choice,
    ExemplarAgent,
    LanguageAgent,
    MixedAgent,
    NearestNeighborAgent,
    Prices,
    SlidingWindow,
    Usage,
    Wording,
)
from domains import Domain, NamingTable, Picture, ShepardCircles, WCSColors
from simulation import Chains, Naming, Scoring, Study, Sweep, run
from simulation.reporting import gallery, write_report

MARKUP = '_</script><img src=x onerror="alert(1)"> $\\frac{$ 色'
LABELS = ("<b>Tovo</b>", "$\\bad$", "</script><!--", "&amp;")


class Tiles(Domain):
    """Four by four, shown as numbers or as grey squares."""

    ids = tuple(f"<i>{index}</i>$" for index in range(16))
    coordinates = grid = np.column_stack(np.divmod(np.arange(16), 4))
    sigma = 0.7
    shows = ("numbers", "image")

    def appearance(self, show):
        squares = [np.full((8, 8, 3), 16 * index, np.uint8) for index in range(16)]
        return [Picture.of_pixels(square.copy) for square in squares] if show == "image" else None


class Stubborn(Agent):
    async def choose(self, trial):
        return Choice(trial.labels[0])


@define(slots=False, eq=False, kw_only=True)
class StripeNamer(LanguageAgent):
    """Names `words` stripes. Each answer costs two calls, of which the first is invalid."""

    words: int = 2
    revision: str = "main"
    temperature: float = 0.6
    stop_at: int | None = None

    paid = True
    prices = Prices(input=1000.0, output=0.0)
    caveat = "It reads <em>stripes</em>."

    @asynccontextmanager
    async def running(self, context):
        self.context = context
        yield

    async def choose(self, trial):
        if trial.place.generation == self.stop_at:
            raise ChainStopped("The <u>filter</u> refused.")
        for outcome in ("off-list", "ok"):
            self.context.end_call(await self.context.begin_call(trial, Usage(10)), outcome, Usage(10, 1))
        return Choice(trial.labels[trial.stimulus.index * min(self.words, len(trial.labels)) // 16])


@pytest.fixture(scope="session")
def tiles():
    return Tiles


@pytest.fixture(scope="session")
def reader():
    return StripeNamer


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    def make(agents=None, folder=None, **settings):
        chains = Chains(vocabulary_sizes=[2], replicates=2, generations=2, examples_per_word=3)
        defaults = {"domain": Tiles()} | ({} if "naming" in settings else {"chains": chains})
        study = Study(agents=agents or {"nn": NearestNeighborAgent()}, **defaults | settings)
        return run(study, folder or tmp_path_factory.mktemp("run"), report=False)

    return make


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def chains(make_run):
    """Three agents, of which one collapses and one is a paid reader of pictures with an awkward name."""
    agents = {
        "nn": NearestNeighborAgent(),
        "stubborn": Stubborn(),
        MARKUP: StripeNamer(show="image", memory=SlidingWindow(2)),
    }
    design = Chains(vocabulary_sizes=[2, 4], replicates=3, generations=3, examples_per_word=3, labels=LABELS)
    return make_run(agents, chains=design)


@pytest.fixture(scope="session")
def report(chains):
    return write_report([chains])


@pytest.fixture(scope="session")
def naming(make_run):
    """Two sizes of one family, and three checkpoints that are swept out of order."""
    wording = Wording(naming="Name {stimulus} as one of {labels}.")
    words = {"step1000": 3, "main": 4, "step200": 1}

    def model(size, count):
        return StripeNamer(
            words=count, wording=wording, tags={"family": "$F", "size": size, "instruct": True}
        )

    def checkpoint(revision):
        return StripeNamer(words=words[revision], revision=revision, wording=wording)

    agents = {"large": model(7, 4), "small": model("135M", 2), "c": Sweep(checkpoint, {"revision": [*words]})}
    return make_run(agents, naming=Naming(labels=LABELS))


@pytest.fixture(scope="session")
def game(make_run):
    """A baseline, a language model and a chain that mixes them, each with and without a game."""
    agents = {
        "gcm": ExemplarAgent(c=2),
        "lm": StripeNamer(words=3),
        "relay": MixedAgent(["gcm", "lm"], partners=["lm"]),
    }
    design = Chains(
        vocabulary_sizes=[3],
        replicates=2,
        generations=2,
        examples_per_word=2,
        candidates=3,
        listener="ask",
        feedback="all",
        sweep={"interactions": [0, 6]},
    )
    return make_run(agents, chains=design)


@pytest.fixture(scope="session")
def circles(make_run, public_data):
    """Chains that outlast all but one of the human chains."""
    return make_run(domain=ShepardCircles(), chains=Chains(replicates=2, generations=34))


@pytest.fixture(scope="session")
def partial_people():
    """Human chains and languages, with a letter for each tile, or a space where it was not named."""

    def table(name, systems, *roles):
        rows = [
            (*key, id_, label.strip())
            for key, labels in systems.items()
            for id_, label in zip(Tiles.ids, labels, strict=True)
        ]
        return NamingTable(pd.DataFrame(rows, columns=[*roles, "stimulus", "label"]), name=name)

    chains = {
        ("A", 0): "abababababababab",
        ("A", 1): "aaaabbbbbbbbbbbb",
        ("A", 2): "aaaabbbbccccddd ",
        ("B", 0): "abcabcabcabcabca",
        ("B", 1): " abbaabbaabbaabb",
        ("B", 2): "aabbaabbccddccdb",
        ("C", 0): "abbaabbabaababba",
        ("C", 1): "aaaaaaaabbbbbbbc",
    }
    languages = {
        ("North",): "aabbaabb        ",
        ("South",): "aaaabbbc        ",
        ("West",): "    aaabbbccc   ",
    }
    return [table("lab", chains, "chain", "generation"), table("field", languages, "system")]


@pytest.fixture(scope="session")
def beside_partial_people(make_run, partial_people):
    agents = {"nn": NearestNeighborAgent(), "gcm": ExemplarAgent(c=2)}
    design = Chains(vocabulary_sizes=[2, 3], replicates=1, generations=2, examples_per_word=3)
    return make_run(agents, chains=design, scoring=Scoring(references=partial_people))


@pytest.fixture(scope="session")
def one_figure_report():
    """Drawing is most of a report's time, so this writes a page with its first figure alone."""

    def write(*runs, output=None):
        planned = gallery.plan_figures
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gallery, "plan_figures", lambda comparison: planned(comparison)[:1])
            return write_report(runs, output)

    return write


@pytest.fixture(scope="session")
def color_chains(make_run, public_data):
    return make_run(domain=WCSColors(), chains=Chains(vocabulary_sizes=[4, 6], replicates=2, generations=2))
