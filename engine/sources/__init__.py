"""Where bounds come from. A new kind of run is one more `Source`, named here."""

from coverlens.engine.runs.run import Run
from coverlens.engine.sources.backtested import Backtested
from coverlens.engine.sources.fitted import Classified, Fitted
from coverlens.engine.sources.imported import Imported, Points
from coverlens.engine.sources.imported_sets import FinishedSets, Probabilities
from coverlens.engine.sources.mended import Mended
from coverlens.engine.sources.source import Source

SOURCES: dict[str, type[Source]] = {
    "fitted": Fitted,
    "imported": Imported,
    "points": Points,
    "backtest": Backtested,
    "classified": Classified,
    "sets": FinishedSets,
    "probabilities": Probabilities,
    "mended": Mended,
}


def source_of(run: Run) -> Source:
    return SOURCES[run.about.source](run)
