"""Arguments that several commands share, and the flags that settings declare."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from coverlens.engine.core.flags import Flag, flag_name
from coverlens.engine.core.spec import Settings

Command = Callable[..., None]
DataOrSpec = Annotated[str, Argument(metavar="DATA|SPEC.toml", help="A table, such as a CSV file, or a spec.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, or a name, which means the run last given it.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write it.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def flags_of(settings: type[Settings], *only: str) -> Callable[[Command], Command]:
    """Gives a command, in its `**flags`, those of these settings. One that is not passed is None."""

    def extend(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [_parameter(settings, key, flag) for key, flag in settings.flags().items() if key in only or not only]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ |= {each.name: each.annotation for each in added}
        return command

    return extend


def _parameter(settings: type[Settings], key: str, flag: Flag) -> inspect.Parameter:
    declared = settings.model_fields[key].annotation
    repeats = get_origin(declared) is tuple
    kind: Any = next((each for each in (bool, int, float) if each in (declared, *get_args(declared))), str)
    option = Option(flag_name(key), metavar=flag.metavar, help=flag.help + " Repeatable." * repeats)
    annotation = Annotated[(list[str] if repeats else kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
