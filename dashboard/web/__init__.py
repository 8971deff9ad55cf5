"""The server around the pages: settings, access, the API, actions and gunicorn."""
