"""A Dash page with one chart and nothing else."""

from dash import Dash, dcc

app = Dash(__name__, assets_folder="none")
app.layout = dcc.Graph(figure={"data": [{"x": [1, 2, 3], "y": [3, 1, 2]}]})
server = app.server
server.add_url_rule("/healthz", "healthz", lambda: "ok")
