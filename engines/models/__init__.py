"""From a model name to files on disk: catalogue, hub download and conversion."""
