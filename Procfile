web: gunicorn --config python:coverlens.dashboard.web.gunicorn_config "coverlens.dashboard.app:create_app()"
