"""A run's evidence as one zip file."""

import hashlib
import io
import json
import zipfile
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.rows import export_rows, exported
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import make_view
from coverlens.engine.core.names import NONE
from coverlens.engine.core.spec import Layout, Reading
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.backtested import Backtested
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.files import parquet_bytes

SUMS = "SHA256SUMS"
README = """\
The evidence for the Coverlens run {id}.

report.html     The audit, to read or print
summary.json    Its figures
rows.parquet    The audited rows, with their true values, and bounds or sets
table.parquet   Every row of the run, as it was understood, but for any in test.parquet and added.parquet
spec.toml       The settings that make the run again from that table
reviews.json    Decisions and notes
record/         What else the figures rest on: the columns' roles, which rows may fail together, any waiting rows
SHA256SUMS      A checksum of each file, for `sha256sum -c`

`coverlens verify FILE.zip` works out every figure again from the rows, and names whatever differs.
"""


def bundle(run: Run, report: bytes, reviews: list[dict[str, Any]]) -> tuple[bytes, str]:
    """The zip file, and its fingerprint: the SHA-256 of its list of sums."""
    source = source_of(run)
    whole = source.picked.backtest.run if isinstance(source, Backtested) else run
    frames = {"rows": export_rows(Selection(run, make_view(run))), **_tables(run, whole)}
    frames |= {"record/units": whole.record.frame("outcomes").drop("actual")}
    frames |= {"record/answers": source.bounds(BoundsRule.own(run), False).frame().drop("lower", "upper", strict=False)}
    frames |= {"record/waiting": whole.record.frame("waiting")} if whole.about.rows_waiting else {}
    documents = {"summary": run.record.document("summary"), "reviews": reviews}
    documents |= {"record/backtest": whole.record.document("about")} if whole is not run else {}
    own = ("about", "suspects", *(("mend", "margins") if run.about.is_mended else ()))
    documents |= {f"record/{name}": run.record.document(name) for name in own}
    files = {"README.txt": README.format(id=run.id).encode(), "report.html": report, "spec.toml": _spec(run).encode()}
    files |= {f"{name}.parquet": bytes(parquet_bytes(frame)) for name, frame in frames.items()}
    files |= {
        f"{name}.json": json.dumps(content, ensure_ascii=False, indent=1).encode()
        for name, content in documents.items()
    }
    files[SUMS] = "".join(f"{sha256(content)}  {name}\n" for name, content in sorted(files.items())).encode()
    with zipfile.ZipFile(written := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return written.getvalue(), sha256(files[SUMS])


def _tables(run: Run, whole: Run) -> dict[str, pl.DataFrame]:
    """A backtest has all its models and quantiles. A fitted run keeps apart the rows that came in other files."""
    table = whole.record.frame("rows")
    table = (table if whole is run else table.hstack(whole.record.frame("quantiles")))[np.argsort(whole.file_rows())]
    root = run.root.about
    if not root.features:
        return {"table": table}
    tested = root.rows_audited * (len(root.files) > 1)
    parts = {"table": table[: root.rows_used - tested], "test": table[root.rows_used - tested : root.rows_used]}
    return {name: part for name, part in (parts | {"added": table[root.rows_used :]}).items() if part.height}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _spec(run: Run) -> str:
    """The table has been read and reshaped already, so those settings are left out."""
    about = run.base.about
    is_tested, left_out = (
        bool(about.features and run.root.about.files[1:]),
        {*Reading.model_fields, *Layout.model_fields},
    )
    settings = {key: value for key, value in about.settings.items() if key not in left_out}
    kinds = {name: kind for name, kind in about.columns.items() if kind in ("category", "ignored")}
    settings |= {"data": "table.parquet", "test": "test.parquet" * is_tested or None, "types": kinds}
    settings |= {"not_missing": about.settings.get("not_missing"), "drop": []}
    command, remarks = "run" if about.features else "import", []
    if about.features:
        settings |= {"features": about.features} if about.settings["derive"] or about.settings["drop"] else {}
    elif about.model:
        settings |= {"time": about.time or NONE, "origin": about.origin or NONE, "model": None}
        settings |= (
            {}
            if run.about.is_mended
            else {"lower": None, "upper": None, "model": about.model, "horizon": about.horizon}
        )
    elif settings.get("predicted"):
        settings |= {"lower": None, "upper": None}
    if about.estimator_object:
        own = {key: settings[key] for key in ("by", "time", "group", "seed", "simulated")}
        ends = {name: name for name in exported(run)} | {"level": run.about.level}
        settings, command = (
            own | ends | {"data": "rows.parquet", "drop": [about.target] * (about.target != "actual")},
            "import",
        )
        remarks.append("The estimator was an object in Python, so this audits its answers as they were made.")
    elif run.about.is_mended:
        remarks.append("That gives the run before its mend, whose margins are in record/margins.json.")
    if about.features and about.batches and not about.estimator_object:
        remarks.append("Then add added.parquet to it, with `coverlens add`.")
    lines = [f"# coverlens {command} spec.toml", *(f"# {remark}" for remark in remarks)]
    lines += [f"{key} = {_toml(value)}" for key, value in settings.items() if value not in (None, [], {})]
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items() if each is not None) + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
