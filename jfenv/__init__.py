"""Find how a driving policy fails, on the cheapest simulator that can show it."""
