"""Getting a server ready to run on another machine: its program, its config, and a check of its models."""
