"""Arrays in, arrays out: the mathematics under both learners."""
