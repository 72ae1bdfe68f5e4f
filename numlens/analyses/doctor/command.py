"""The command that checks this machine's device."""

from typing import Annotated

from typer import Exit, Option

from numlens.cli import options
from numlens.cli.output import print_json, progress_bars


def doctor(
    model: Annotated[
        str | None, Option(help="A model to check. By default a small random one, which needs no download.")
    ] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    json: options.Json = False,
) -> None:
    """Name the device, check it against plain float32 on the CPU, and time it. Exits with 1 if a check fails."""
    from numlens.analyses.doctor import study

    with progress_bars() as progress:
        report = study.doctor(model, device=device, dtype=dtype, progress=progress)
    if json:
        print_json(report.to_dict())
    else:
        print(report)
    if not report.passed:
        raise Exit(1)
