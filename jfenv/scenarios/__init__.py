"""Scenarios: a road, a cast, bounded parameters and a default spec."""
