"""What a query costs: parts are counted, priced, summed over a search, and printed."""
