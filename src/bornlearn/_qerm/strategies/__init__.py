"""Rules for what to ask next and when to stop, a file per kind."""
