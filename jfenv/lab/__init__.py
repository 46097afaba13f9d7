"""The one door to simulation: the budget, the journal, the workers and the table of episodes."""
