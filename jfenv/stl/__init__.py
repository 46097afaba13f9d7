"""Signal temporal logic: parse a formula, and score batches of traces."""
