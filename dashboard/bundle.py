"""A run's bundle, with the report that its pages make."""

from dataclasses import replace
from pathlib import Path

from coverlens.dashboard.report import report_html
from coverlens.engine.bundles.writing import bundle
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.reviewing import reviews_of
from coverlens.engine.queries.saving import save


def bundle_of(context: RunContext) -> tuple[bytes, str]:
    """Of the whole run, whatever the view. Gives its fingerprint too."""
    context.require_insider("A bundle")
    reviews = [each.model_dump(mode="json") for each in reviews_of(context.store, context.entry)]
    whole = replace(context, address=Address())
    return bundle(whole.run, report_html(whole).encode(), reviews)


def save_bundle(context: RunContext, output: Path) -> str:
    if output.suffix.lower() != ".zip":
        raise InputError(f"A bundle is a zip file. End {output.name} in .zip.")
    content, fingerprint = bundle_of(context)
    save(output, [content], context.store, context.run.about.files)
    return fingerprint
