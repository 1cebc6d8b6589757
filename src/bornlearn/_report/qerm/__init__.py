"""The plots and the page of a selection."""
