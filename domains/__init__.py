"""Stimuli, their geometry, and human data."""

from domains.base import Domain, Geometry
from domains.colors import WCSColors
from domains.description import Description
from domains.errors import InputError
from domains.naming import Reference
from domains.references import load_reference, need_of
from domains.shepard import ShepardCircles
from domains.stimuli import Picture, Stimuli, Stimulus
from domains.table import TableDomain
from domains.transform import Transform

__all__ = [
    "Description",
    "Domain",
    "Geometry",
    "InputError",
    "Picture",
    "Reference",
    "ShepardCircles",
    "Stimuli",
    "Stimulus",
    "TableDomain",
    "Transform",
    "WCSColors",
    "load_reference",
    "need_of",
]
