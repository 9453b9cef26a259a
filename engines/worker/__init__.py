"""The worker process, which holds one loaded model. Nothing in the server imports this package."""
