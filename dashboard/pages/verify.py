"""Does a bundle hold what it claims?"""

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui.blocks import Page
from coverlens.engine.bundles.verifying import verify
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError, NotFoundError
from coverlens.engine.store.uploads import Uploads


def page(visitor: Visitor, address: Address) -> Page:
    visitor.require_editor()
    label = html.Strong("Drop a bundle here, or click to choose one")
    zone = html.Button(label, className="drop-zone", **controls.takes_a_file(address.bare("verify")))
    if not (upload := address.get("upload")):
        return Page("Every figure is worked out again from the bundle's own rows.", [zone])
    try:
        result = verify(Uploads(visitor.store.home).path(upload))
    except (InputError, NotFoundError) as error:
        return Page(str(error), [zone])
    facts = [
        ("Fingerprint", html.Code(result.fingerprint)),
        *[("The rows say", result.headline)] * bool(result.headline),
    ]
    badge = blocks.badge("meets", "Verified") if result else blocks.badge("short", "Does not verify")
    return Page(result.sentence, [blocks.sentences(result.problems), blocks.facts(facts), zone], badge)
