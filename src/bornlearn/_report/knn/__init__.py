"""The plots and the page of a kNN comparison."""
