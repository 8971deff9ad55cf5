"""From New audit's address to a spec. Only the keys named here ever reach one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverlens.dashboard.access import Visitor
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import FLAGS
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.spec import DataSpec, ImportSpec, Reading, RunSpec, StudySpec
from coverlens.engine.core.table import Table
from coverlens.engine.reading import read_table
from coverlens.engine.reading.forecasts.names import is_backtest
from coverlens.engine.store.jobs import JobKind
from coverlens.engine.store.uploads import Uploads

PREVIEW_ROWS = 5_000


@dataclass(frozen=True)
class Mode:
    job: JobKind
    spec: type[DataSpec]
    title: str
    wanted: str
    required: tuple[str, ...]

    def takes(self, key: str) -> bool:
        return key in self.spec.model_fields

    @property
    def states_level(self) -> bool:
        """Whether the file's answers were made for a level, which only their owner knows."""
        return self.job == "import" and bool(self.required) and "probability" not in self.required


MODES = {
    "fit": Mode("run", RunSpec, "A table to predict from", "the column to predict", ("target",)),
    "import": Mode(
        "import", ImportSpec, "Finished intervals", "the actual value and its two bounds", ("actual", "lower", "upper")
    ),
    "backtest": Mode("import", ImportSpec, "A backtest", "its true values if they are in another file", ()),
    "points": Mode(
        "import", ImportSpec, "Point predictions", "the actual value and its prediction", ("actual", "predicted")
    ),
    "sets": Mode("import", ImportSpec, "Sets of classes", "the true class and its set", ("actual", "set")),
    "probabilities": Mode(
        "import", ImportSpec, "Probabilities", "the true class and its probabilities", ("actual", "probability")
    ),
    "study": Mode("study", StudySpec, "For a fold study", "the column to predict", ("target",)),
}
CLASS_OF = "class."
TASKS = {"": "Work it out", "regression": "Intervals", "classification": "Sets of classes"}
LAYOUT_KEYS = "actual", "quantile", "value", "model_column", "horizon"
LISTS = {"by": "Choose for me", "drop": "Nothing", "features": "All usable columns"}


def job_request(visitor: Visitor, address: Address) -> tuple[JobKind, dict[str, Any]]:
    path = upload_path(visitor, address)
    mode = mode_of(address, preview(path, Reading.parse(reading_keys(address)).model_dump_json()))
    for key in mode.required:
        if not (address.get(key) or (key == "actual" and address.get("truth"))):
            raise InputError(f"Choose a column for “{label_of(key)}” first.")
    if mode.states_level and not address.get("level"):
        raise InputError("Say which level they are to promise, such as 95%.")
    chosen: dict[str, Any] = {key: address.get(key) for key in (*mode.required, "group", "time", "origin", "task")}
    chosen |= {key: address.all(key) for key in LISTS} | {"level": address.number("level")}
    if "probability" in mode.required:
        chosen["probability"] = [[address.get(CLASS_OF + name) or "", name] for name in address.all("probability")]
    if not mode.required:
        chosen |= {key: address.get(key) for key in (*LAYOUT_KEYS, "horizon_days")}
    if mode.takes("truth") and address.get("truth"):
        chosen["truth"] = str(upload_path(visitor, address, "truth"))
    settings = reading_keys(address) | {"data": str(path), "name": address.get("name") or path.stem}
    settings |= {key: value for key, value in chosen.items() if mode.takes(key) and value is not None}
    mode.spec.parse(settings)
    return mode.job, settings


def label_of(key: str) -> str:
    return str(FLAGS[key].label)


def mode_of(address: Address, table: Table) -> Mode:
    """Unless one is chosen, a file in a forecasting tool's layout is a backtest."""
    is_recognised = not address.get("target") and is_backtest(list(table.columns))
    return MODES[address.choice("mode", list(MODES)) or ("backtest" if is_recognised else "fit")]


def upload_path(visitor: Visitor, address: Address, key: str = "upload") -> Path:
    return Uploads(visitor.store.home).path(address.get(key) or "")


def reading_keys(address: Address) -> dict[str, Any]:
    markers = {
        key: [marker.strip() for marker in (address.get(key) or "").split(";") if marker.strip()]
        for key in ("missing", "not_missing")
    }
    return {key: address.get(key) for key in ("sheet", "encoding", "decimal", "date_order")} | markers


@memoized
def preview(path: Path, reading: str) -> Table:
    return read_table([path], Reading.model_validate_json(reading), sample_rows=PREVIEW_ROWS).table
