"""One module for each page, with the calls that its script makes."""
