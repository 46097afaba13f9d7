"""What is saved: counterexamples, presets and adversaries."""
