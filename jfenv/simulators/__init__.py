"""What both loops see of a simulator, for driving scenarios and for black boxes."""
