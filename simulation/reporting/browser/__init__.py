"""The data of the page's chain browser, which the scripts in `templates/scripts` read."""
