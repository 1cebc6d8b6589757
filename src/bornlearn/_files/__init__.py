"""One reader for each kind of input file, and safe output."""
