"""The server's side of the workers: the pool of models, one model's life cycle, streams and metrics."""
