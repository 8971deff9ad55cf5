"""One run's share of the disk cache. Runs share equal fits, so each entry has a claim from every run that used it."""

from collections import defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field

from coverlens.engine.store.cache import Cache

ENTRY, CLAIM = "entry", "claim"


@dataclass(frozen=True)
class RunCache(Cache):
    run_id: str
    shared: Cache = field(compare=False)
    is_wanted: Callable[[], bool] = field(compare=False)

    def get(self, key: str) -> bytes | None:
        if (value := self.shared.get(f"{ENTRY} {key}")) is not None:
            self.shared.set(f"{CLAIM} {self.run_id} {key}", b"")
        return value

    def set(self, key: str, value: bytes) -> None:
        entries = {f"{CLAIM} {self.run_id} {key}": b"", f"{ENTRY} {key}": value}
        for name, content in entries.items():
            self.shared.set(name, content)
        if not self.is_wanted():  # asked afterwards: the run may be deleted at any moment of a query or a sweep
            self.shared.erase(lambda _: entries)


def forget(cache: Cache, run_id: str, stored: Container[str]) -> None:
    """Erases the run's entries, except those that a stored run shares."""

    def unwanted(names: list[str]) -> list[str]:
        owners = defaultdict(list)
        for name in names:
            if name.startswith(f"{CLAIM} "):
                _, owner, key = name.split(" ", 2)
                owners[f"{ENTRY} {key}"].append(owner)
        claims = [name for name in names if name.startswith(f"{CLAIM} {run_id} ")]
        entries = [name for name in names if name.startswith(f"{ENTRY} ")]
        # The size limit can evict a claim before its entry, so an entry with no claim may be this run's too.
        own = [name for name in entries if run_id in owners[name] or not owners[name]]
        return [name for name in own if not any(owner in stored for owner in owners[name])] + claims

    cache.erase(unwanted)
