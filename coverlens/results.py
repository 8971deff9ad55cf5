"""A view of a run, for Python. It asks the same queries as the pages and the command line."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from coverlens.engine.audit.remedy import remedy
from coverlens.engine.audit.results import Finding, Overall, Summary, Verdict
from coverlens.engine.audit.rows import export_positions, export_rows
from coverlens.engine.audit.summary import require_rows
from coverlens.engine.building import pipeline
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.flags import worded_for
from coverlens.engine.core.spec import AddSpec, MendSpec, ReviewSpec, Trust, given
from coverlens.engine.core.text import MISSING
from coverlens.engine.predicting.batches import predict_frame
from coverlens.engine.queries import predicting, tables
from coverlens.engine.queries.context import PAGE_KEYS, RunContext, compared
from coverlens.engine.queries.judging import Check, check_run, summary_of
from coverlens.engine.queries.reviewing import add_review
from coverlens.engine.reading.later import laid_out
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import Schema
from coverlens.engine.reading.typed import sheet_of_frame
from coverlens.engine.runs.columns import resolve_grouping
from coverlens.engine.runs.filters import matching_all, narrowed
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.frames import Columns, FrameKind, as_file
from coverlens.notebook import audit_html, progress

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from coverlens.serving import Link


@dataclass(frozen=True, repr=False)
class Audit:
    """A stored run, perhaps filtered or at another level. Frames come back in the kind that was passed in."""

    _store: Store = field(compare=False)
    id: str
    _address: Address = field(default_factory=Address)
    _frames: FrameKind = field(default_factory=FrameKind, compare=False)
    _by_level: Mapping[float, str] = field(default_factory=dict, compare=False)
    """The runs of the other levels that were imported with it."""
    _trusted: frozenset[str] = field(default=frozenset(), compare=False)
    """The packages behind an estimator that this caller passed in."""
    _called: str | None = field(default=None, compare=False)
    """The name that it was made or opened by, since a run can have several."""

    @property
    def name(self) -> str:
        return self._entry.name

    @property
    def level(self) -> float:
        return self._summary.level

    @property
    def verdict(self) -> Verdict:
        return self._summary.verdict

    @property
    def headline(self) -> str:
        return self._summary.headline

    @property
    def findings(self) -> list[Finding]:
        """The most surely bad first."""
        return list(self._summary.findings)

    @property
    def overall(self) -> Overall:
        return self._summary.overall

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self._summary.to_json() | self._entry.labels()

    def groups(self, by: str | None = None, cross: str | None = None) -> Any:
        """A row for each group of a column, or each pair with `cross`: `group`, `n`, `coverage`, `verdict` and more."""
        return self._frames.of(tables.subgroups(self._context(by=by, cross=cross)))

    def deciles(self) -> Any:
        """A row for each tenth by predicted value, width and actual value; or by confidence and set size."""
        return self._frames.of(tables.deciles(self._context()))

    def classes(self) -> Any:
        """For sets, a row for each true class: `group`, `n`, `coverage`, `verdict`, `mean_size` and more."""
        return self._frames.of(tables.classes(self._context()))

    def confusion(self) -> Any:
        """For sets, a row for each true `class` and each `other` that its sets hold. The most confused first."""
        return self._frames.of(tables.confused(self._context()))

    def chances(self, by: str | None = None) -> Any:
        """Whether the probabilities come true, overall and in each group: `stated`, `observed`, `verdict` and more."""
        return self._frames.of(tables.probabilities(self._context(by=by)))

    def reliability(self, label: Any = None) -> Any:
        """A row for each tenth by the probability of a class: `stated`, `observed` and its error bar."""
        return self._frames.of(
            tables.reliability_curve(self._context(**{"class": None if label is None else str(label)}))
        )

    def models(self) -> Any:
        """For a backtest, a row for each model, the best first: `wis`, its parts, `coverage`, `verdict` and more."""
        return self._frames.of(tables.models(self._context()))

    def over_time(self, period: str | None = None) -> Any:
        """A row for each "day", "week" or "month": `period`, `n`, `coverage`, `waiting` and more."""
        return self._frames.of(tables.over_time(self._context(period=period)))

    def rows(self) -> Any:
        """The audited rows in their order, with `actual` and the answer. A pandas frame keeps its index."""
        selection = self._context().selection
        return self._frames.of(export_rows(selection), selection.run.file_rows()[export_positions(selection)])

    def where(self, conditions: Mapping[str, Any]) -> Self:
        """Only the rows where each column has a value, one of a list, or lies in a closed `slice`. None is missing."""
        context = self._context()
        added = [_filter(resolve_grouping(context.run, str(name)), wanted) for name, wanted in conditions.items()]
        if added := [each for each in added if each != Filter(each.column)]:
            require_rows(context.selection.narrowed(matching_all(context.run, added, slice(None))))
        return self._changed(self._address.filtered(narrowed(context.run, context.view.filters, added)))

    def at(
        self,
        level: float | None = None,
        *,
        model: str | None = None,
        method: str | None = None,
        calibrate: str | None = None,
        tolerance: float | None = None,
        evidence: str | None = None,
    ) -> Self:
        """The same run under other view settings, which mean what they do in a link."""
        keys = given(
            {
                "model": model,
                "level": level,
                "method": method,
                "calibrate": calibrate,
                "tolerance": tolerance,
                "evidence": evidence,
            }
        )
        if level is not None and level in self._by_level:
            return replace(self, id=self._by_level[level])._changed(self._address.changed(keys, level=None))
        return self._changed(self._address.changed(keys))

    def plot(self, page: str = "overview", chart: int = 0, **keys: Any) -> Figure:
        """One of a page's charts. Other keywords are the keys of its link, such as `by`, `cross` and `x`."""
        from coverlens.plotting import plot

        return plot(self._context(**keys), page, chart)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Writes one HTML file that opens offline."""
        from coverlens.dashboard.report import save_report

        save_report(self._context(), Path(path))
        return Path(path)

    @worded_for("python")
    def check(
        self,
        against: Audit | str | None = None,
        require: str | Sequence[str] = (),
        policy: str | os.PathLike[str] | None = None,
        **rules: Any,
    ) -> Check:
        """The gate of `coverlens check`: true if every rule passes. Other keywords are a policy's keys."""
        address = self._address.changed(given({"tolerance": rules.pop("tolerance", None)}))
        rules |= {"against": against.id if isinstance(against, Audit) else against, "require": require}
        return check_run(self._store, self._entry, address, Path(policy) if policy else None, rules)

    def compare(self, before: Audit | str) -> dict[str, Any]:
        """What `coverlens compare BEFORE THIS --json` prints, on this view's rows."""
        from coverlens.engine.comparing import comparison, telling

        after = self._context()
        earlier = self._store.runs.find(before.id if isinstance(before, Audit) else before)
        address = self._address.changed(method=None, calibrate=None)
        sides = compared(RunContext(self._store, earlier, address), after)
        return telling.document(comparison.compare(*(side.selection for side in sides)))

    @worded_for("python")
    def mend(
        self, by: str | Sequence[str] = (), name: str | None = None, track: bool | None = None, **labels: bool
    ) -> Self:
        """A new run with margins for all that falls short, or for the groups of `by`. If nothing does, this one.

        With `track`, which is the default once the alarm is on, the margins follow the recent misses.
        """
        view = {key: self._address.get(key) for key in ("model", "level", "method", "calibrate")}
        with progress() as report:
            made = pipeline.make_mend(
                MendSpec.parse(given(view | labels | {"by": by, "name": name, "track": track})),
                self.id,
                self._store,
                report,
            )
        address = self._address.changed(dict.fromkeys([*view, "evidence"]))
        return self if made.is_unchanged else replace(self, id=made.id, _address=address, _by_level={}, _called=name)

    @worded_for("python")
    def add(self, batch: Any, key: str | Sequence[str] = (), trust: str | Sequence[str] = ()) -> Self:
        """A new run under the same name, with later rows or with true values for those that wait."""
        from coverlens.engine.building.adding import add_batch

        trusted = [*self._trusted, *Trust.parse({"trust": trust}).trust]
        with tempfile.TemporaryDirectory() as folder, progress() as report:
            path = as_file(batch, folder, "batch", [key] if isinstance(key, str) else key)
            made = add_batch(
                AddSpec.parse({"data": path, "key": key, "trust": trusted}), self.id, self._store, report, self._called
            )
        print(*made.said, file=sys.stderr)
        return replace(self, id=made.id, _frames=replace(self._frames, index=None), _by_level={})

    def before_and_after(self) -> Any:
        """For a mended run, a row for each shortfall and then each group: its figures, and those `_before`."""
        return self._frames.of(tables.mend_table(remedy(self._context().selection)))

    def margins(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """A mended run's margins. With a path, they are written there as JSON too."""
        if path is not None:
            predicting.save_margins(self._context(), Path(path))
        return predicting.margins_of(self._context())

    @worded_for("python")
    def predict(self, new: Any, trust: str | Sequence[str] = ()) -> Any:
        """The frame or file as it came, with `lower` and `upper`, or `set`, and the cautions. It needs no target."""
        predictor = predicting.predictor_of(self._context(), self._trusted.union(Trust.parse({"trust": trust}).trust))
        with progress() as report:
            if isinstance(new, str | os.PathLike):
                content = b"".join(predicting.Predicted(predictor, Path(new), report).parquet())
                return self._frames.of(pl.read_parquet(content))
            table = Columns.of(new, predictor.schema.columns)
            if not table.named or not (frame := table.frame()).height:
                raise InputError("There are no new rows to predict.")
            if predictor.schema.forecasts and not _keeps_rows(frame, predictor.schema):
                with tempfile.TemporaryDirectory() as folder:
                    return replace(self, _frames=table.kind).predict(as_file(new, folder, "frame"), trust)
            return table.followed_by(new, predict_frame(predictor, frame, report))

    @worded_for("python")
    def review(self, reviewer: str, **entry: Any) -> dict[str, Any]:
        """Adds one entry, about this view: `approve=True`, `reject=True`, `accept=FINDING` or `note=TEXT`."""
        entry = {key: value.id if isinstance(value, Finding) else value for key, value in entry.items()}
        entry |= {"until": str(entry["until"])} if entry.get("until") else {}
        spec = ReviewSpec.parse(given(entry | {"reviewer": reviewer}))
        return add_review(self._store, self._entry, self._address, spec).model_dump(mode="json")

    def reviews(self) -> Any:
        """A row for each entry, oldest first."""
        return self._frames.of(tables.reviews(self._context()))

    def bundle(self, path: str | os.PathLike[str]) -> str:
        """Writes the whole run's evidence as a zip file, and gives its fingerprint."""
        from coverlens.dashboard.bundle import save_bundle

        return save_bundle(self._context(), Path(path))

    def serve(self, port: int = 0, browser: bool = True) -> Link:
        """Starts the dashboard in the background, on this machine only, and gives this view's address."""
        from coverlens.serving import serve

        return serve(self._store, self._address.at("runs", self.id), port, browser)

    def __repr__(self) -> str:
        return f"<Audit {self.id} “{self.name}”: {self.verdict}. {self.headline}>"

    def _repr_html_(self) -> str:
        return audit_html(self._summary, self.name)

    @property
    def _entry(self) -> Entry:
        return self._store.runs.find(self.id)

    @cached_property
    def _summary(self) -> Summary:
        return summary_of(self._store, self._entry, self._address)

    def _context(self, **keys: Any) -> RunContext:
        if unknown := keys.keys() - PAGE_KEYS:
            raise InputError(f"“{min(unknown)}” is not a key of any page. Filter with where().")
        return RunContext(self._store, self._entry, self._address.changed(given(keys)))

    def _changed(self, address: Address) -> Self:
        """A view that cannot be shown fails here, and not when it is first used."""
        changed = replace(self, _address=address)
        require_rows(changed._context().selection)
        return changed


def _keeps_rows(frame: pl.DataFrame, schema: Schema) -> bool:
    """Whether each of its rows is one forecast of the run's model."""
    return laid_out(sheet_of_frame("The frame", frame, Notes()), schema).height == frame.height


def _filter(column: str, wanted: Any) -> Filter:
    if isinstance(wanted, slice):
        return Filter(column, (), *(None if end is None else str(end) for end in (wanted.start, wanted.stop)))
    values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    if not values:
        raise InputError(f"The list of values for “{column}” is empty, so no row can match.")
    return Filter(column, tuple(MISSING if value is None or value != value else str(value) for value in values))
