"""A tiny random model gives no answer any probability, so NumLens would call none of its margins right or wrong.

Tests of accuracies need those verdicts, and so judge every margin, unless they ask for `real_judging`.
"""

import pytest

_LEAST_JUDGED = "numlens.task.results.LEAST_JUDGED"


@pytest.fixture(scope="session", autouse=True)
def every_margin_judged():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_LEAST_JUDGED, 0.0)
        yield


@pytest.fixture
def real_judging(monkeypatch):
    from numlens.task.results import IMPROBABLE

    monkeypatch.setattr(_LEAST_JUDGED, IMPROBABLE)


@pytest.fixture(autouse=True)
def judged_as_by_the_server(request):
    """A browser's server is another process, which nothing here changes."""
    if request.path.parent.name == "browser":
        request.getfixturevalue("real_judging")
