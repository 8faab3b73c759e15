"""The command line: its commands, what the terminal shows, and the forecast that `plan` makes."""
