"""What is named: domains of stimuli, their geometry, and how people name them (in `human`)."""

from domains.base import Domain, Geometry
from domains.colors import WCSColors
from domains.demonstratives import Demonstratives
from domains.description import Description
from domains.errors import InputError
from domains.human.downloads import MissingData
from domains.human.loading import NEEDS, load_reference, need_of
from domains.human.naming_tables import NamingTable
from domains.human.published import PUBLISHED
from domains.human.reference import Reference
from domains.pictures import Picture
from domains.shepard import ShepardCircles
from domains.stimuli import Stimuli, Stimulus
from domains.table import TableDomain
from domains.transform import Transform

# The domains that need no settings, by the `kind` that a study file names and a run stores.
BUILT_IN_DOMAINS: dict[str, type[Domain]] = {
    domain.kind: domain for domain in (WCSColors, ShepardCircles, Demonstratives)
}

__all__ = [
    "BUILT_IN_DOMAINS",
    "NEEDS",
    "PUBLISHED",
    "Demonstratives",
    "Description",
    "Domain",
    "Geometry",
    "InputError",
    "MissingData",
    "NamingTable",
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
