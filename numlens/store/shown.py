"""Results that have a view. This is the one place where a lower layer names a higher one, and only when asked."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from numlens.views.view import View


class Shown:
    """A result that shows itself in a notebook. `shown_by` names its view function."""

    shown_by: ClassVar[str]  # in full, or inside `numlens.present` as in "surrogates:fits_view"

    @classmethod
    def view_function(cls) -> Callable[..., "View"]:
        name = cls.shown_by if cls.shown_by.startswith("numlens.") else f"numlens.present.{cls.shown_by}"
        function: Callable[..., View] = resolve_name(name)
        return function

    def view(self, **choices: Any) -> "View":
        """Its sentence, its model, its figures and its tables, as its page shows them with these choices."""
        return self.view_function()(self, **choices)

    def _ipython_display_(self) -> None:
        self.view()._ipython_display_()
