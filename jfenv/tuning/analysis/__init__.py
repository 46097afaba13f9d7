"""The paper's six theorems, and its sections 5.2 and 5.3, as measurements."""
