"""`deploy`: publish the configured page and models as a Hugging Face Space."""

from demos.commands.deploy.steps import deploy

__all__ = ["deploy"]
