"""The server around the pages: the API, actions, sign-in, response headers and gunicorn."""
