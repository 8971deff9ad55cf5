"""Everything that changes the store. The guard lets only editors into this blueprint."""

from dataclasses import replace

from flask import Blueprint, Response, request

from coverlens.dashboard.access import EDITOR_BLUEPRINT, current_visitor
from coverlens.dashboard.pages.new_settings import job_request
from coverlens.dashboard.web.api import json_response, request_address
from coverlens.engine.audit.remedy import mendable_columns, nothing_to_mend, tracks
from coverlens.engine.building.pipeline import WINE, mended_name
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import worded_for
from coverlens.engine.core.limits import MAX_UPLOAD_BYTES
from coverlens.engine.core.spec import Labels, ReviewSpec
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.queries.reviewing import add_review
from coverlens.engine.store import audience
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.jobs import sweep_job_id
from coverlens.engine.store.shelf import Shelf
from coverlens.engine.store.uploads import TOO_LARGE, Uploads

routes = Blueprint(EDITOR_BLUEPRINT, __name__)


@routes.post("/actions/upload")
def upload() -> Response:
    """The body is the file itself, streamed to disk."""
    if (request.content_length or 0) > MAX_UPLOAD_BYTES:
        raise InputError(TOO_LARGE)
    request.max_content_length = MAX_UPLOAD_BYTES + 1
    upload_id = Uploads(current_visitor().store.home).save(request.args.get("name", ""), request.stream)
    return json_response({"upload": upload_id})


@routes.post("/actions/start")
def start() -> Response:
    visitor, address = current_visitor(), request_address()
    with worded_for("form"):
        job_id = Jobs(visitor.store).submit(*job_request(visitor, address), form=request.query_string.decode())
    return json_response({"job": job_id, "go": address.bare("jobs", job_id).href})


@routes.post("/actions/jobs/<job_id>/cancel")
def cancel(job_id: str) -> Response:
    Jobs(current_visitor().store).cancel(job_id)
    return json_response({})


@routes.post("/actions/runs/<reference>/sweep")
def sweep(reference: str) -> Response:
    visitor = current_visitor()
    run_id = visitor.run(reference).id
    return json_response({"job": Jobs(visitor.store).submit("sweep", {"run": run_id}, sweep_job_id(run_id))})


@routes.post("/actions/runs/<reference>/mend")
def mend(reference: str) -> Response:
    visitor, address = current_visitor(), request_address()
    context = visitor.context(visitor.run(reference), address.unfiltered().changed(tolerance=None))
    rule, by = context.view.rule, mendable_columns(context.run, address.all("by"))
    track = tracks(context.run, context.view, address.switch("track"))
    if reason := nothing_to_mend(context.run, context.view, by, track):
        raise InputError(reason)
    settings = {
        "run": context.entry.id,
        "by": by,
        "track": track,
        "model": context.run.about.model,
        **vars(rule),
        "calibrate": rule.calibrate or address.get("calibrate"),
    }
    job_id = Jobs(visitor.store).submit("mend", settings | {"name": mended_name(context.entry)})
    return json_response({"job": job_id, "go": address.bare("jobs", job_id).href})


@routes.post("/actions/runs/<reference>/add")
def add(reference: str) -> Response:
    visitor, address = current_visitor(), request_address()
    entry, path = visitor.run(reference), Uploads(visitor.store.home).path(address.get("upload") or "")
    settings = {
        "run": entry.id,
        "name": reference if reference in entry.names else entry.name,
        "data": str(path),
        "key": address.all("key"),
    }
    job_id = Jobs(visitor.store).submit("add", settings)
    return json_response({"job": job_id, "go": address.bare("jobs", job_id).href})


@routes.post("/actions/runs/<reference>/review")
def review(reference: str) -> Response:
    """The form has the keys of a review, and the `view` that it is about."""
    visitor, keys = current_visitor(), request.values.to_dict()
    path, _, query = keys.pop("view", "").partition("?")
    with worded_for("form"):
        spec = ReviewSpec.parse(keys | ({"reviewer": visitor.user} if visitor.user else {}))
        view = Address.parse(path, query, request_address().prefix)
        added = add_review(visitor.store, visitor.run(reference), view, spec, signed_on=bool(visitor.user))
    return json_response(
        {
            "said": "Recorded."
            + " That date has passed, so it is not in force." * bool(added.until and not added.is_in_force)
        }
    )


@routes.post("/actions/wine")
def wine() -> Response:
    return json_response({"job": Jobs(current_visitor().store).submit("wine", {}, WINE)})


@routes.post("/actions/<any(runs, studies):kind>/<reference>/label")
def label(kind: str, reference: str) -> Response:
    """Whatever shows more to visitors, or takes a name from another record, is first said and confirmed."""
    shelf, entry = _record(kind, reference)
    with worded_for("form"):
        changes = Labels.parse({key: request.args.get(key) for key in Labels.model_fields})
        after = replace(entry, label=entry.label.changed(changes, entry.label.name))
    meant, question = changes.name and shelf.named(changes.name), None
    if changes.public or changes.public_rows:
        question = f"Publish “{entry.name}”? After that: {audience.who_sees(shelf, after)}"
    elif meant and meant.id != entry.id:
        question = f"“{changes.name}” now leads to {meant.id}. Make its links lead to this {shelf.noun} instead?"
    if question and "confirmed" not in request.args:
        return json_response({"confirm": question})
    shelf.label(entry.id, changes)
    return json_response({"said": f"Renamed it “{after.name}”." if changes.name else audience.who_sees(shelf, after)})


@routes.post("/actions/<any(runs, studies):kind>/<reference>/delete")
def delete(kind: str, reference: str) -> Response:
    shelf, entry = _record(kind, reference)
    current_visitor().store.delete(shelf, entry.id)
    return json_response({"said": f"Deleted “{entry.name}”.", "list": request_address().bare("runs").href})


def _record(kind: str, reference: str) -> tuple[Shelf, Entry]:
    """By id, or by a name that it has now: an old name must not change or delete anything."""
    shelf = getattr(current_visitor().store, kind)
    return shelf, shelf.find(reference)
