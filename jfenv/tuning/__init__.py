"""The outer loop: discrepancy, GP-UCB and the analysis of a run."""
