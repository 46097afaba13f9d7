"""How results are shown: the HTML report, plots, animations and OpenSCENARIO."""
