"""The prose of a report: a methods paragraph, and the departures from the paper."""
