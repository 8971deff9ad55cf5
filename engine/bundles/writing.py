"""A run's evidence as one zip file."""

import hashlib
import io
import json
import zipfile
from typing import Any

import numpy as np

from coverlens.engine.audit.rows import export_rows
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import make_view
from coverlens.engine.core.spec import Reading
from coverlens.engine.runs.run import Run
from coverlens.engine.store.files import parquet_bytes

SUMS = "SHA256SUMS"
README = """\
The evidence for the Coverlens run {id}.

report.html     The audit, to read or print
summary.json    Its figures
rows.parquet    The audited rows, with their true values and bounds
table.parquet   Every row of the run, as it was understood, and in test.parquet any that came as a test file
spec.toml       The settings that make the run again from that table
reviews.json    Decisions and notes
record/         What else the figures rest on: the columns' roles, and which rows may fail together
SHA256SUMS      A checksum of each file, for `sha256sum -c`

`coverlens verify FILE.zip` works out every figure again from the rows, and names whatever differs.
"""


def bundle(run: Run, report: bytes, reviews: list[dict[str, Any]]) -> tuple[bytes, str]:
    """The zip file, and its fingerprint: the SHA-256 of its list of sums."""
    table = run.record.frame("rows")[np.argsort(run.file_rows())]
    tested = run.base.about.rows_audited * (len(run.about.files) > 1)
    frames = {"rows": export_rows(Selection(run, make_view(run))), "table": table.head(table.height - tested)}
    frames |= {"test": table.tail(tested)} if tested else {}
    frames |= {"record/units": run.record.frame("outcomes").drop("actual")}
    frames |= {"record/repaired": run.record.frame("bounds").select("repaired")}
    documents = {"summary": run.record.document("summary"), "reviews": reviews}
    own = ("about", "suspects", *(("mend", "margins") if run.about.parent else ()))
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


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _spec(run: Run) -> str:
    """The table has been read and reshaped already, so those settings are left out."""
    about = run.base.about
    settings = {key: value for key, value in about.settings.items() if key not in Reading.model_fields}
    kinds = {name: kind for name, kind in about.columns.items() if kind in ("category", "ignored")}
    settings |= {"data": "table.parquet", "test": "test.parquet" * (len(about.files) > 1) or None, "types": kinds}
    settings |= {"not_missing": about.settings.get("not_missing"), "drop": []}
    command, remarks = "run" if about.features else "import", []
    if about.features:
        settings |= {"features": about.features} if about.settings["derive"] or about.settings["drop"] else {}
    elif settings.get("predicted"):
        settings |= {"lower": None, "upper": None}
    if about.estimator_object:
        own = {key: settings[key] for key in ("by", "time", "group", "seed", "simulated")}
        ends = {"actual": "actual", "lower": "lower", "upper": "upper", "level": run.about.level}
        settings, command = (
            own | ends | {"data": "rows.parquet", "drop": [about.target] * (about.target != "actual")},
            "import",
        )
        remarks.append("The estimator was an object in Python, so this audits its intervals as they were made.")
    elif run.about.parent:
        remarks.append("That gives the run before its mend, whose margins are in record/margins.json.")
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
