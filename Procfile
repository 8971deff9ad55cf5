web: gunicorn --config python:dashboard.web.gunicorn_config "dashboard.app:create_app()"
