from typing import Annotated

import pydantic
import pytest
import typer
from typer.testing import CliRunner

from numlens.core.limits import Limit, within
from numlens.errors import InputError

Tries = Annotated[int, Limit(1, 5_000, "A search has from {low} to {high} tries")]


@pytest.mark.parametrize("tries", [0, 5_001])
def test_a_function_a_command_and_a_link_refuse_alike(tries):
    message = f"A search has from 1 to 5,000 tries, not {tries:,}."
    with pytest.raises(InputError, match=message):
        within(Tries, tries)

    app = typer.Typer(rich_markup_mode=None)

    @app.command()
    def search(tries: Annotated[Tries, typer.Option()] = 5):
        print(tries)

    refused = CliRunner().invoke(app, ["--tries", str(tries)])
    assert refused.exit_code == 2 and message in refused.output
    assert CliRunner().invoke(app, ["--tries", "5000"]).stdout == "5000\n"

    with pytest.raises(pydantic.ValidationError, match=message):
        pydantic.TypeAdapter(Tries).validate_python(tries)


@pytest.mark.parametrize("tries", [2.5, "7", float("nan")])
def test_only_a_whole_number_is_a_count(tries):
    with pytest.raises(InputError, match="tries, not"):
        within(Tries, tries)
