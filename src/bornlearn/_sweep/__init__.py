"""Repeated trials of either learner, on local cores or a cluster."""
