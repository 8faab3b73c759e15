"""The study file that `init` writes."""

_STUDY = """\
# The paper's 24 colour chains, with the nearest-neighbour baseline as the learner.
# Run it with: python -m simulation run chain.toml
seed = 1

[domain]
kind = "wcs"                  # wcs | shepard | demonstratives | table | "module:Class"
show = "srgb"                 # srgb | lab | image

[agents.nn]                   # each agent has a table like this; "nn" is its name in the results
kind = "nearest-neighbor"

# A local language model (needs the `local` extra):
# [agents.smol]
# kind = "logprob"
# model = "HuggingFaceTB/SmolLM2-135M-Instruct"
# window = 10                 # remembered questions and answers

[chains]                      # raise these three later, and the run goes on from where it is
vocabulary_sizes = [2, 3, 4, 5, 6, 14]
replicates = 4
generations = 13
# sweep = { interactions = [0, 120] }   # compare learning alone with learning and communicating

[scoring]                     # changing these rescores a run, and asks no agent again
"""
_PAPER = """\
need = "published"            # with the references, a 3 MB download on first use
references = ["wcs", "marjieh2024"]
"""
_OFFLINE = """\
need = "uniform"              # needs no download, but these are not the paper's scores
references = []
# For the paper's scoring (a 3 MB download on first use), set instead:
# need = "published"
# references = ["wcs", "marjieh2024"]
"""


def starter_study(offline: bool) -> str:
    return _STUDY + (_OFFLINE if offline else _PAPER)
