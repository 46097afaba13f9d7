"""Systems under test: built in, model files and Python callables."""
