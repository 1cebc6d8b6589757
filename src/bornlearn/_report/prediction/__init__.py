"""Predicted labels, their phase diagram and their page."""
