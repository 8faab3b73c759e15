"""Users' naming tables: which words people, or models, gave to which stimuli.

`reading` does the steps in order. `roles` finds the columns, `labels` reads the answers in the cells, and
`doubts` refuses a table that could be read in two ways. The resulting `NamingAnswers` add up to systems.
"""

from domains.human.naming_tables.answers import NamingAnswers
from domains.human.naming_tables.options import NamingTable
from domains.human.naming_tables.reading import read_answers

__all__ = ["NamingAnswers", "NamingTable", "read_answers"]
