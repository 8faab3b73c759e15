"""Users' naming tables: which words people, or models, gave to which stimuli.

`reading` does the steps in order. `roles` finds the columns, `labels` reads the answers in the cells, and
`doubts` refuses a table that could be read in two ways. The result is `Answers`, which adds up into systems.
"""

from domains.human.naming_tables.answers import Answers
from domains.human.naming_tables.options import NamingTable
from domains.human.naming_tables.reading import read_answers

__all__ = ["Answers", "NamingTable", "read_answers"]
