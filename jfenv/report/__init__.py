"""Tables, plots, the HTML report, animations and export."""
