"""People's data: the public files, the published references, users' naming tables, and need distributions."""
