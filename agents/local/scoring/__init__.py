"""The forward passes that give a trial's label scores, and the check that they are right."""
