"""A fold's model as an .npz file of arrays and JSON, with no pickle. docs/format.md describes it."""

import io
import json
import pkgutil
from collections.abc import Collection
from typing import Any

import numpy as np

from coverlens.engine.core.errors import NotApplicableError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import listed_names
from coverlens.engine.fitting.models.centre import Centre
from coverlens.engine.fitting.models.chances import Chances
from coverlens.engine.fitting.models.class_trees import ClassBoosters, ClassForest
from coverlens.engine.fitting.models.classifier import DefaultClassifier
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.drift import Drift
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.forest import Forest
from coverlens.engine.fitting.models.kernel import Kernel
from coverlens.engine.fitting.models.process import Process
from coverlens.engine.fitting.models.searchable import BoostingEncoder, Ends, FittedEnd
from coverlens.engine.fitting.models.smooth import Ridge, SmoothBasis
from coverlens.engine.fitting.models.standard_columns import Encoder
from coverlens.engine.fitting.models.tail import Tail
from coverlens.engine.fitting.models.target_scale import TargetScale
from coverlens.engine.fitting.models.trees import Trees
from coverlens.engine.fitting.models.trend import Trend

type FoldModel = DefaultModel | Ends | DefaultClassifier | Chances
# These names, and the attributes of their classes, are part of the run format.
PARTS: dict[str, type] = {
    "default": DefaultModel, "drift": Drift, "encoder": Encoder, "forest": Forest, "ridge": Ridge, "scale": TargetScale,
    "basis": SmoothBasis, "trees": Trees, "trend": Trend,
    "centre": Centre, "kernel": Kernel, "process": Process, "tail": Tail,
    "ends": Ends, "end": FittedEnd, "dense encoder": DenseEncoder, "boosting encoder": BoostingEncoder,
    "classifier": DefaultClassifier, "class forest": ClassForest, "class boosters": ClassBoosters, "chances": Chances,
}  # fmt: skip
NAMES = {kind: name for name, kind in PARTS.items()}
MOST_ESTIMATOR_BYTES = 200_000_000
MODEL_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
PLAIN_TYPES = {"numpy.dtype", "collections.OrderedDict", "collections.defaultdict", "functools.partial"}
SAFE_FUNCTIONS = ("sklearn.feature_selection.", "sklearn.metrics.", "sklearn.utils.validation.check_array")


def dump_model(model: FoldModel) -> bytes:
    """An estimator that cannot be stored leaves the reason in its place: the audit does not need it."""
    arrays: dict[str, Any] = {}

    def kept(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    def described(value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case np.generic():
                return value.item()
            case np.ndarray():
                return {"array": kept(value)}
            case list() | tuple():
                return [*map(described, value)]
            case dict():
                return {"pairs": described([*value.items()])}
            case _ if type(value) in NAMES:
                return {"part": NAMES[type(value)], "state": {key: described(v) for key, v in vars(value).items()}}
        try:
            return {"estimator": kept(np.frombuffer(_estimator_bytes(value), dtype=np.uint8))}
        except Exception as error:
            return {"refusal": f"it could not be stored without pickle ({error})"}

    structure = json.dumps(described(model)).encode()
    np.savez(file := io.BytesIO(), structure=np.frombuffer(structure, dtype=np.uint8), **arrays)
    return file.getvalue()


def load_model(content: bytes, trusted: Collection[str] = ()) -> FoldModel:
    """`trusted` names the packages, beyond the model libraries, whose classes and functions an estimator may use."""
    arrays = np.load(io.BytesIO(content), allow_pickle=False)

    def built(value: Any) -> Any:
        match value:
            case list():
                return [*map(built, value)]
            case {"array": name}:
                return arrays[name]
            case {"pairs": pairs}:
                return dict(built(pairs))
            case {"part": name, "state": state}:
                part: Any = object.__new__(PARTS[name])
                vars(part).update({key: built(each) for key, each in state.items()})
                return part
            case {"estimator": name}:
                return _estimator(arrays[name].tobytes(), trusted)
            case {"refusal": reason}:
                raise refusal(reason)
        return value

    return built(json.loads(arrays["structure"].tobytes()))


def refusal(reason: str) -> NotApplicableError:
    return NotApplicableError(f"This run's model cannot give new intervals: {reason}.")


def packages_of(estimator: Any) -> set[str]:
    """Those that an estimator's stored form would need to be trusted."""
    from skops import io as skops

    try:
        return {name.partition(".")[0] for name in skops.get_untrusted_types(data=skops.dumps(estimator))}
    except Exception:
        return set()


def _estimator_bytes(estimator: Any) -> bytes:
    from skops import io as skops

    if len(content := skops.dumps(estimator)) > MOST_ESTIMATOR_BYTES:
        raise ValueError(f"one fold takes {len(content):,} bytes, and the limit is {MOST_ESTIMATOR_BYTES:,}")
    return content


def _estimator(content: bytes, trusted: Collection[str]) -> Any:
    from skops import io as skops

    names = skops.get_untrusted_types(data=content)
    if unnamed := [name for name in names if "<" in name]:
        raise refusal(f"{listed_names(unnamed)} has no name to be found by. Define it in a module, and fit again")
    if foreign := [name for name in names if name.partition(".")[0] not in trusted and not _is_harmless(name)]:
        packages = sorted({name.partition(".")[0] for name in foreign})
        raise refusal(
            f"it uses {listed_names(foreign)}, and a run may not choose what code runs. If that code is yours, "
            f"predict on the command line or in Python, with {setting('trust', *packages)}"
        )
    return skops.loads(content, trusted=names)


def _is_harmless(name: str) -> bool:
    """A model library's own classes are. Its other members may be anything that it imports."""
    package = name.partition(".")[0]
    if package not in MODEL_LIBRARIES or "__main__" in name:
        return name in PLAIN_TYPES
    found = pkgutil.resolve_name(name)
    is_own = getattr(found, "__module__", "").partition(".")[0] in (package, "_loss")
    return is_own and (isinstance(found, type) or name.startswith(SAFE_FUNCTIONS))
