"""`opdock plugins`."""

from opdock._api.registry import default as registry
from .options import AsJson
from .output import aside, print_json, print_table

_FIELDS = ("name", "version", "distribution", "status", "reason")


def command(as_json: AsJson = False) -> None:
    """List the plugins, what became of each, and what it overrides."""
    from ..overrides import overrides_of

    with aside():
        registry._rehearse()
    catalog = registry._planner.catalog
    rows = [
        ([getattr(plugin, field) for field in _FIELDS], overrides_of(catalog, candidate))
        for candidate, plugin in sorted(catalog.outcomes.items(), key=lambda pair: pair[1].name)
    ]
    if as_json:
        print_json([dict(zip(_FIELDS, x, strict=True), overrides=y._asdict()) for x, y in rows])
    else:
        print_table(("plugin", *_FIELDS[1:], "overrides"), ([*x, y] for x, y in rows))
