"""The nine meanings of spatial demonstratives, after Chen, Futrell and Mahowald (2023)."""

import numpy as np

from domains.base import NOT_THE_PAPERS_DOMAIN, Domain
from domains.description import Description
from domains.stimuli import Floats

# Where each orientation lies on its axis, and how fast similarity falls with each unit of distance.
ORIENTATIONS = {"place": 0.0, "goal": 0.789, "source": -1.315}
DECAY = 0.2
# The need for each orientation, from the nearest distance to the farthest. As in their study, it is an
# exponential fitted to the frequencies of the Finnish demonstratives.
NEED = {
    "place": (0.39098683, 0.15904485, 0.06469595),
    "goal": (0.18485171, 0.06675410, 0.02410640),
    "source": (0.07267367, 0.02691696, 0.00996953),
}
# The descriptions are ours. They avoid "here" and "there", which would give English's own system away.
PREPOSITIONS = {"place": "at", "goal": "toward", "source": "away from"}
PLACES = ("a near place", "a place at a middle distance", "a far place")
CHEN_2023 = (
    "Chen, S., Futrell, R., & Mahowald, K. (2023). An information-theoretic approach to the typology of "
    "spatial demonstratives. Cognition, 240, 105505."
)


class Demonstratives(Domain):
    """Three distances by three orientations, shown as two `numbers` or as a short `text`.

    `D1_place` is English "here", `D3_goal` "to over there", and `D1_source` "from here".
    Coordinates and features are (distance, orientation).
    """

    kind = "demonstratives"
    shows = ("numbers", "text")
    references = ("chen2023",)
    coordinates: Floats

    def __init__(self, show: str = "numbers") -> None:
        self.show = show
        meanings = [(distance, orientation) for orientation in ORIENTATIONS for distance in range(3)]
        self.ids = [f"D{distance + 1}_{orientation}" for distance, orientation in meanings]
        self.coordinates = np.array(
            [(distance, ORIENTATIONS[orientation]) for distance, orientation in meanings]
        )
        city_block = np.abs(self.coordinates[:, None] - self.coordinates).sum(axis=2)
        self.similarity = DECAY**city_block
        self.weights = [NEED[orientation][distance] for distance, orientation in meanings]
        columns = sorted(ORIENTATIONS, key=ORIENTATIONS.__getitem__)
        self.grid = [(distance, columns.index(orientation)) for distance, orientation in meanings]
        self._texts = [
            f"{PREPOSITIONS[orientation]} {PLACES[distance]}" for distance, orientation in meanings
        ]

    def describe(self) -> Description:
        return Description(
            "meanings of spatial demonstratives, three distances by three orientations (Chen et al., 2023)",
            departures=[NOT_THE_PAPERS_DOMAIN],
            sources=[CHEN_2023],
        )

    def appearance(self, show: str) -> list[str] | None:
        return self._texts if show == "text" else None
