"""Users' files: fields, tables of readings and stations, and safe writing.

The readers need xarray or pandas, so each is imported when it is first asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .opening import open_field as open_field
    from .opening import open_series as open_series
    from .opening import open_static as open_static
    from .summary import Description as Description
    from .summary import describe as describe
    from .tables.readings import ReadingsTable as ReadingsTable
    from .tables.readings import read_readings as read_readings
    from .tables.readings import readings_template as readings_template
    from .tables.sheets import write_table as write_table
    from .tables.stations import Stations as Stations
    from .tables.stations import read_stations as read_stations

_MODULES = {
    "opening": ("open_field", "open_series", "open_static"),
    "tables.readings": ("ReadingsTable", "read_readings", "readings_template"),
    "tables.sheets": ("write_table",),
    "tables.stations": ("Stations", "read_stations"),
    "summary": ("Description", "describe"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
