"""Compose a study in Python: three baselines and a control on Shepard circles."""

from agents import ExemplarAgent, NearestNeighborAgent, PrototypeAgent
from domains import ShepardCircles, Transform
from simulation import Chains, Scoring, Study, Sweep, run

study = Study(
    name="baselines",
    domain=ShepardCircles(show="numbers"),
    agents={
        "nn": NearestNeighborAgent(),
        "nn-stretched": NearestNeighborAgent(transform=Transform(scale=(3, 1))),
        "exemplar": Sweep(ExemplarAgent, {"c": [2.0, 5.0]}),
        "prototype": PrototypeAgent(c=5.0),
    },
    chains=Chains(vocabulary_sizes=[4], examples_per_word=8, replicates=12, generations=10),
    scoring=Scoring(references=[]),
)

if __name__ == "__main__":
    results = run(study)
    last = results.summary.query("generation == 10")
    print(last[["agent", "complexity", "efficiency_loss", "convexity", "share_collapsed"]].round(3))
