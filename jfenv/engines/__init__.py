"""Fidelity, the two engines, and the traces and signals that they give."""
