"""Works out a bundle's figures again from its rows. It needs no store, and runs nothing that is in the file."""

import html
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.results import Summary
from coverlens.engine.audit.rows import export_rows, exported, shown_names
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.view import make_view
from coverlens.engine.bundles.writing import SUMS, sha256
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import versions
from coverlens.engine.core.text import counted, listed, listed_names
from coverlens.engine.reading.classes import actual_values
from coverlens.engine.reading.sheet import check_size
from coverlens.engine.runs.backtest import Picked
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.layers import Judged
from coverlens.engine.store.record import Draft

MOST_NAMED = 8
ROUNDING = 1e-9


@dataclass(frozen=True)
class Verification:
    fingerprint: str
    """To set beside the one that the bundle's maker was given."""
    problems: list[str]
    run: str | None = None
    headline: str | None = None
    """As worked out again."""
    figures: int = 0

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def sentence(self) -> str:
        if self.problems:
            return f"This bundle does not verify: {counted(len(self.problems), 'problem')}."
        return (
            f"Every file has its checksum, and all {self.figures:,} figures of the run {self.run} follow from its rows."
        )

    def __bool__(self) -> bool:
        return self.passed


def verify(path: Path) -> Verification:
    files, problems = _unpacked(path)
    fingerprint = sha256(files.get(SUMS, b""))
    problems += _against_sums(files)
    try:
        claimed = json.loads(files["summary.json"])
        run, unlike = _run_in(files, claimed["run"])
        summary = summarise(Selection(run, make_view(run)))
        problems += [*unlike, *_against_summary(claimed, summary, run), *_against_words(files, summary)]
    except (Exception, pl.exceptions.PanicException) as error:  # an altered file can be anything
        return Verification(fingerprint, [*problems, f"The figures cannot be worked out again: {error!r}."])
    count = sum(type(value) in (int, float) for value in _leaves(claimed).values())
    return Verification(fingerprint, problems, run.id, summary.headline, count)


def _unpacked(path: Path) -> tuple[dict[str, bytes], list[str]]:
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot open {path.name} as a zip file: {getattr(error, 'strerror', error)}.") from None
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        check_size(path.name, unpacked_bytes=sum(member.file_size for member in members))
        if not {SUMS, "summary.json"} & set(archive.namelist()):
            raise InputError(f"{path.name} is not a Coverlens bundle: it has no {SUMS}.")
        files, problems = {}, []
        for member in members:
            problems += [f"{member.filename} is there twice."] * (member.filename in files)
            try:
                files[member.filename] = archive.read(member)
            except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError:
                problems.append(f"{member.filename} cannot be unpacked.")
        return files, problems


def _against_sums(files: dict[str, bytes]) -> Iterator[str]:
    if SUMS not in files:
        yield f"{SUMS} is missing."
        return
    lines = (line.partition("  ") for line in files[SUMS].decode(errors="replace").splitlines())
    sums = {name: digest for digest, _, name in lines}
    for name in sorted({*sums, *files} - {SUMS}):
        if name not in files or name not in sums:
            yield f"{name} is missing." if name in sums else f"{name} was added."
        elif sha256(files[name]) != sums[name]:
            yield f"{name} was altered: it does not have its checksum."


def _run_in(files: dict[str, bytes], run_id: str) -> tuple[Run, list[str]]:
    """A run whose audited rows are those of rows.parquet, and how those differ from the whole table's."""

    def frame(name: str) -> pl.DataFrame:
        return pl.read_parquet(io.BytesIO(files[f"{name}.parquet"]))

    documents = {
        Path(name).stem: json.loads(content)
        for name, content in files.items()
        if name.startswith("record/") and name.endswith(".json")
    }
    run = Run(draft := Draft(run_id, documents=documents))
    about, audited, units = run.about, frame("rows"), frame("record/units")
    if audited.height != about.rows_audited:
        raise ValueError(f"rows.parquet has {audited.height:,} rows, and the run audited {about.rows_audited:,}")
    table = pl.concat([frame(name) for name in ("table", "test", "added") if f"{name}.parquet" in files])
    whole = {each.name: each.alias("") for each in table[np.argsort(np.argsort(units["row"].to_numpy()))]}
    if "backtest" in documents:
        draft.frames = {"waiting": frame("record/waiting")} if "record/waiting.parquet" in files else {}
        run = _backtest(draft, whole, units)
        is_same = export_rows(Selection(run, make_view(run))).equals(audited)
        return run, [] if is_same else ["rows.parquet and table.parquet differ."]
    own = {name: audited[label].alias("") for label, name in shown_names(run, exported(run)).items()}
    unlike = [name for name, column in own.items() if not column.equals(whole[name].head(audited.height))]
    actual = whole[about.target] if about.classes else whole[about.target].cast(pl.Float64)
    unlike += ["actual"] * (not audited["actual"].equals(actual.head(audited.height)))
    columns = {
        name: pl.concat([own[name], rest[audited.height :]]) if name in own else rest for name, rest in whole.items()
    }
    draft.frames = {
        "rows": pl.DataFrame(columns),
        "outcomes": units.with_columns(
            actual=actual_values(pl.concat([audited["actual"], actual[audited.height :]]), about.classes)
        ),
        "bounds": frame("record/answers")
        if about.classes
        else audited.select("lower", "upper").hstack(frame("record/answers")),
    }
    if about.classes and not source_of(run).bounds(BoundsRule.own(run), False).written()["set"].equals(audited["set"]):
        return run, ["The sets of rows.parquet are not those that the record gives."]
    return run, [f"rows.parquet and table.parquet differ in {listed_names(unlike)}."] if unlike else []


def _backtest(claimed: Draft, columns: dict[str, pl.Series], units: pl.DataFrame) -> Run:
    about, own = About.model_validate(claimed.document("backtest")), Run(claimed).about
    frames = claimed.frames | {
        "rows": pl.DataFrame({name: columns[name] for name in about.columns}),
        "quantiles": pl.DataFrame({name: values for name, values in columns.items() if name not in about.columns}),
        "outcomes": units.with_columns(actual=columns[about.target].cast(pl.Float64)),
    }
    whole = Draft(claimed.id, frames, {"about": claimed.document("backtest")})
    return Run(Judged(Picked(whole, str(own.model), own.level), claimed))


def _against_summary(claimed: dict[str, Any], summary: Summary, run: Run) -> Iterator[str]:
    stated, found = _leaves(claimed), _leaves(summary.to_json())
    wrong = [key for key in stated | found if not _agree(stated.get(key), found.get(key))]
    wrong.sort(key=lambda key: not key.startswith(("verdict", "overall")))
    for key in wrong[:MOST_NAMED]:
        yield f"summary.json has {stated.get(key)!r} for {key}, and the rows give {found.get(key)!r}."
    if others := wrong[MOST_NAMED:]:
        parts = list(dict.fromkeys(key.partition(".")[0] for key in others))
        yield f"{counted(len(others), 'more value')} of summary.json, in {listed(parts)}, do not follow from the rows."
    if wrong and (made_by := run.about.versions["coverlens"]) != versions()["coverlens"]:
        yield f"It was made by Coverlens {made_by}, whose rules may differ. Verify it with that version."


def _against_words(files: dict[str, bytes], summary: Summary) -> Iterator[str]:
    report = html.unescape(files["report.html"].decode().partition("<script")[0])
    if any(text not in report for text in (summary.headline, *(finding.text for finding in summary.findings))):
        yield "report.html does not have the verdict and the findings that the rows give."
    for review in json.loads(files["reviews.json"]):
        if review["link"] == f"/runs/{summary.run}" and review["figures"]["covered"] != summary.overall.covered:
            yield f"reviews.json has other figures than the rows give, in the entry of {review['at']}."
        if review["reviewer"] not in report or review["text"] not in report:
            yield f"reviews.json and report.html differ in the entry of {review['at']}."


def _leaves(value: Any, path: str = "") -> dict[str, Any]:
    if not isinstance(value, dict | list):
        return {path.removeprefix("."): value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, member in members for key, leaf in _leaves(member, f"{path}.{name}").items()}


def _agree(stated: Any, found: Any) -> bool:
    if type(stated) in (int, float) and type(found) in (int, float):
        return math.isclose(stated, found, rel_tol=ROUNDING, abs_tol=1e-300)
    return stated == found
