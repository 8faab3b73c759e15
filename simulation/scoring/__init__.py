"""From stored systems to tables of scores."""
