"""The inner loop: search and learned adversaries."""
