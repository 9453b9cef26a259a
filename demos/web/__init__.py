"""What the page and the routes both need of a request: access, visitors, uploads and streams."""
