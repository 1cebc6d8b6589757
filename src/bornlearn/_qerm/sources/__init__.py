"""Whatever answers a request with counts, a file per kind."""
