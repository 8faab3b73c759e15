"""What each term on the page means, so that the page can be read without the manual."""

from metrics import COLLAPSED_BITS
from simulation.reporting.comparison import Comparison

GENERAL = {
    "k": "The number of words that a chain may use.",
    "Need": "How often each stimulus is talked about. Complexity, accuracy and alignment are weighted by it.",
    "Mode map": "Each stimulus with its commonest word.",
    "Complexity, I(M;W)": "The information, in bits, that a word carries about which stimulus is meant.",
    "Accuracy, I(W;U)": (
        "The information, in bits, that a word carries about the world, where similar stimuli are easily "
        "confused. Sigma, where it is given, is the width of that confusion."
    ),
    "IB bound": "The Information Bottleneck bound: the most accuracy that a given complexity allows.",
    "Efficiency loss": (
        "How far a system falls short of the bound, in bits, at the trade-off between complexity and "
        "accuracy (beta) that fits it best. It is 0 on the bound."
    ),
    "Collapsed": f"Having a complexity under {COLLAPSED_BITS} bit, and so saying almost nothing.",
    "Words in use": "How many different words a system gives.",
    "NID": "The normalised information distance between two mode maps, from 0 (the same partition) to 1.",
    "IB alignment": "1 minus the NID to the optimal system at the fitted beta. A one-word system has none.",
}
OF_SCORES = {
    "convexity": (
        "Convexity",
        "The share of the stimuli in a word's convex hull that have that word, averaged over words by size.",
    ),
    "comprehension": (
        "Comprehension",
        "The share of its training labels that a learner gives back when it is asked for them. "
        "Chance is the share of the commonest training label.",
    ),
    "consistency": (
        "Consistency",
        "The share of its training labels that a learner keeps when it labels every stimulus.",
    ),
    "transmission_error": (
        "Transmission error",
        "The variation of information, in bits, between a generation's system and its teacher's. "
        "It is 0 if they are the same partition.",
    ),
    "success": ("Success in the game", "The share of interactions in which the listener picked the target."),
}


def definitions(comparison: Comparison) -> dict[str, str]:
    """The terms that this comparison's page uses."""
    terms, table = dict(GENERAL), comparison.joint.scores
    for reference in comparison.scorer.references:
        name = "WCS" if reference.name == "wcs" else reference.name
        terms[f"{name} alignment"] = (
            f"1 minus the NID to {reference.describe().text}; the mean, if there are several systems."
        )
    for score, (term, meaning) in OF_SCORES.items():
        if score in table and table[score].notna().any():
            terms[term] = meaning
    if comparison.scorer.null[0] == "rotation":
        terms["Rotation"] = (
            "A system moved along the hue axis by some columns. Δ is its score minus the actual one."
        )
    else:
        terms["Shuffle"] = "A system with its stimuli permuted. Δ is its score minus the actual one."
    return terms
