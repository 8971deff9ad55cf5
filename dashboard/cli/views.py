"""The view flags, as the address that a page would have."""

from typing import TYPE_CHECKING

from engine.spec import given

if TYPE_CHECKING:
    from dashboard.address import Address


def view_address(where: str | None, **keys: str | float | None) -> "Address":
    from dashboard.address import FILTER_PREFIXES, Address
    from dashboard.context import not_a_filter

    address = Address.parse("", where or "")
    for key, value in address.query:
        if not (key.startswith(FILTER_PREFIXES) and value):
            raise not_a_filter(key)
    return address.changed(given(keys))
