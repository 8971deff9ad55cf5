"""Each page's table as JSON or CSV, at the page's own address under /api, and the downloads."""

import time
from typing import Any

import polars as pl
from flask import Blueprint, Response, current_app, request
from werkzeug.utils import secure_filename

from coverlens.dashboard.access import current_visitor
from coverlens.dashboard.bundle import bundle_of
from coverlens.dashboard.pages import compare, study
from coverlens.dashboard.pages.registry import RUN_TABLES
from coverlens.dashboard.report import report_html
from coverlens.engine.audit.rows import export_rows
from coverlens.engine.audit.summary import NO_ROWS, summarise
from coverlens.engine.building.pipeline import WINE
from coverlens.engine.comparing.telling import document
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import NotFoundError
from coverlens.engine.core.progress import silent
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.queries.formats import csv_chunks, to_json
from coverlens.engine.queries.predicting import Predicted, check_upload, margins_text, predictor_of
from coverlens.engine.queries.tables import listing_table
from coverlens.engine.store.files import parquet_bytes
from coverlens.engine.store.jobs import Job

WINE_PATIENCE_SECONDS = 20
routes = Blueprint("api", __name__)


def request_address() -> Address:
    return Address((), tuple(request.args.items(multi=True)), current_app.config["URL_PREFIX"])


def json_response(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, mimetype="application/json")


@routes.get("/api/runs.<any(json, csv):kind>")
def all_runs(kind: str) -> Response:
    visitor = current_visitor()
    return _table(listing_table(visitor.store, visitor.runs()), "runs", kind)


@routes.get("/api/runs/<path:reference>/<name>.<kind>")
def run_file(reference: str, name: str, kind: str) -> Response:
    visitor = current_visitor()
    context = visitor.context(visitor.run(reference), request_address())
    stem = f"{context.entry.name}-{context.entry.id}-{name}"
    match name, kind:
        case "summary", "json":
            return json_response(summarise(context.selection).to_json())
        case "report", "html":
            return _attachment(report_html(context), "text/html", f"{stem}.html")
        case "bundle", "zip":
            return _attachment(bundle_of(context)[0], "application/zip", f"{stem}.zip")
        case "margins", "json":
            return _attachment(margins_text(context), "application/json", f"{stem}.json")
        case "predictions", "csv":
            visitor.require_editor()
            # Whole, so that a fault in a later batch is an error and not a file cut short.
            content = b"".join(Predicted(predictor_of(context), check_upload(context), silent).csv())
            return _attachment(content, "text/csv", f"{stem}.csv")
        case "export", "csv":
            return _table(export_rows(context.selection), stem, kind)
        case "export", "parquet":
            content = bytes(parquet_bytes(export_rows(context.selection)))
            return _attachment(content, "application/vnd.apache.parquet", f"{stem}.parquet")
        case _, "json" | "csv" if name in RUN_TABLES:
            selection, rule = context.selection, context.view.rule
            facts = {"run": context.entry.id, "level": rule.level, "method": rule.method, "n": selection.count}
            facts |= {"model": context.run.about.model} if context.run.about.model else {}
            if not selection.count:
                return _table(pl.DataFrame(), stem, kind, facts | {"message": NO_ROWS})
            return _table(RUN_TABLES[name](context), stem, kind, facts)
    raise NotFoundError(f"A run has no file “{name}.{kind}”.")


@routes.get("/api/compare.<any(json, csv):kind>")
def comparison(kind: str) -> Response:
    result = compare.comparison_at(current_visitor(), request_address())
    return _table(result.table, "comparison", kind, document(result))


@routes.get("/api/folds/<reference>.<any(json, csv):kind>")
def fold_study(reference: str, kind: str) -> Response:
    visitor = current_visitor()
    deadline = time.monotonic() + WINE_PATIENCE_SECONDS
    while (
        reference == WINE
        and WINE not in visitor.store.studies
        and (job := Jobs(visitor.store).find(WINE))
        and job.active
    ):
        if time.monotonic() > deadline:
            return json_response(_status(job), 202)
        time.sleep(0.2)
    explorer = study.open_explorer(visitor, reference, request_address())
    if kind == "json":
        return json_response(explorer.study.document(explorer.view))
    return _table(explorer.study.across_k(explorer.view.a), f"folds-{explorer.study.id}", kind)


@routes.get("/api/jobs/<job_id>.json")
def job_status(job_id: str) -> Response:
    return json_response(_status(current_visitor().job(job_id)))


@routes.get("/api/<path:rest>")
def unknown(rest: str) -> Response:
    raise NotFoundError("The API has nothing at this address.")


def _status(job: Job) -> dict[str, Any]:
    keys = "id", "kind", "state", "stage", "done", "total", "result", "error", "existed", "said"
    return {key: getattr(job, key) for key in keys}


def _table(frame: pl.DataFrame, stem: str, kind: str, facts: dict[str, Any] | None = None) -> Response:
    if kind == "json":
        return json_response((facts or {}) | {"rows": frame.to_dicts()})
    return _attachment(csv_chunks(frame), "text/csv", f"{stem}.csv")


def _attachment(content: Any, mimetype: str, name: str) -> Response:
    return Response(
        content, mimetype=mimetype, headers={"Content-Disposition": f'attachment; filename="{secure_filename(name)}"'}
    )
