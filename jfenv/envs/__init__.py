"""Gymnasium envs from the adversary's seat and the driver's, single and batched."""
