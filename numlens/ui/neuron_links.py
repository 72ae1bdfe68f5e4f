"""Links to a neuron's own view, and to the prompts that it fires on."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from numlens.comparison.provenance import Provenance
from numlens.neurons.catalogue import Subject
from numlens.ui.prompts import compare_link


def prompt_query(made_for: Provenance, first: str = "", second: str = "") -> dict[str, str]:
    """The choices of model and prompt and, if given, the pair, as a link holds them."""
    return dict(parse_qsl(urlsplit(compare_link(made_for, first, second)).query))


def neuron_link(subject: Subject, neuron: str, digit: str | None = None) -> str:
    if subject.prompt:
        query = prompt_query(Provenance(subject.model, subject.prompt))
    else:
        query = {"model": subject.model.name, "task": subject.task} | ({"at": digit} if digit else {})
    return f"./neurons?{urlencode(query | {'neuron': neuron})}"


def example_link(subject: Subject, text: str) -> str:
    """The Compare page for a pair, or the Arithmetic page for a problem."""
    if subject.prompt:
        return compare_link(Provenance(subject.model, subject.prompt), *text.split(" vs "))
    return f"./arithmetic?{urlencode({'problem': text, 'model': subject.model.name})}"
