"""Results that have a view. This is the one place where a lower layer names a higher one, and only when asked."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from numlens.views.view import View


class Result:
    """A result that shows itself in a notebook. `shown_by` names its view function."""

    shown_by: ClassVar[str]  # inside `numlens.analyses`, as in "tipping.view:tipping_view"

    @classmethod
    def view_function(cls) -> Callable[..., "View"]:
        function: Callable[..., View] = resolve_name(f"numlens.analyses.{cls.shown_by}")
        return function

    def view(self, **choices: Any) -> "View":
        """Its sentence, its model, its figures and its tables, as its page shows them with these choices."""
        return self.view_function()(self, **choices)

    def _ipython_display_(self) -> None:
        self.view()._ipython_display_()
