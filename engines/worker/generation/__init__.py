"""The path that chat, vision and injection share: template, scheduler, prefix cache, text stream."""
