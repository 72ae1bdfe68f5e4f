"""The choices that `gate`, its command and its page share."""

from typing import Annotated, Literal

from numlens.core.limits import Limit

Contrast = Literal["units", "commas"]
Items = Annotated[int, Limit(4, 200, "The gate is studied on {low} to {high} items in each half")]

CHOOSING_UNITS = "mg, g, kg"
HELD_OUT_UNITS = "mm, m, km"
USUAL_ITEMS = 12
