"""One Runner for each way of running a model. Only workers import these."""
