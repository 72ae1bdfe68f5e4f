"""The Compare page: two typed quantities, the model's verdict on a balance, and one panel of what is behind it."""

from dataclasses import replace

from numlens.analyses.compare import view as views
from numlens.analyses.compare.options import CompareOptions
from numlens.analyses.compare.panels import PAIR, PANELS, patch_line
from numlens.analyses.compare.shown import ShownPair
from numlens.analyses.compare.view import panel
from numlens.views.presenter import PROMPT, Models, Presenter, call, load_call, prompt_call
from numlens.views.view import Finding, Note, Origin, View

NO_RESULT = "Without the model, only its example pairs and the pairs of its studies have results."
ONLY_MARGINS = "A study keeps each pair's margins. The layers, the neurons and the edits need the model."


def compute(options: CompareOptions, models: Models) -> ShownPair:
    return ShownPair.of(options, models.language(options.model))


def origin_of(shown: ShownPair) -> Origin:
    if shown.result:
        return views.origin_of(shown.result)
    assert shown.stored
    study = shown.stored.study
    return Origin(f"{study.load().about.made_for}. Stored in the study {study.name}.", recorded=True)


def view(options: CompareOptions, shown: ShownPair) -> View:
    reading = views.reading_note(shown.pair)
    verdict = shown.verdict
    if verdict is None:
        return panel(reading, Note(NO_RESULT))
    whole = panel(reading, Finding(verdict.sentence), origin_of(shown)) + views.balance_view(verdict, shown.effect())
    waiting = dict.fromkeys(entry.reason for entry in shown.waiting if not entry.is_mistake)
    whole += panel(*(Note(text, warning=True) for text in (*shown.warnings, *waiting)))
    if shown.result is None:
        return whole + panel(Note(ONLY_MARGINS))
    if options.details:
        whole += panel(views.details(verdict, shown.result.greedy))
    opened = PANELS[options.open_panel].view(shown)
    whole += panel(*(part for part in opened.parts if not isinstance(part, Origin)))
    return replace(whole, problems=shown.problems)


def _comparing(options: CompareOptions) -> list[str]:
    return [
        f"model = {load_call(options.model)}",
        f"prompt = {prompt_call(options.asked)}",
        f"a, b = {options.a!r}, {options.b!r}\n",
        f"result = {call('numlens.compare', *PAIR, prompt=PROMPT, **options.written(options.patch_alone))}",
    ]


def script(options: CompareOptions) -> list[str]:
    return [*_comparing(options), 'view = result.view(part="balance")', *PANELS[options.open_panel].script(options)]


_BRIDGED = """
bridge = model.bridge()  # a TransformerBridge on the same weights
tokens = result.sequences  # (2, positions): the prompt, followed by each answer
logits, cache = bridge.run_with_cache(tokens, names_filter=lambda name: name.endswith("hook_resid_post"))
margin = float(result.margin_of(logits))
print(f"Margin: {margin:+.4f} nats (NumLens: {result.margin:+.4f})")

# The logit lens, where the two answers first differ.
part = int((tokens[0] != tokens[1]).nonzero()[0])
lens = []
for layer in range(bridge.cfg.n_layers):
    residual = cache[f"blocks.{layer}.hook_resid_post"][:1, part - 1 : part]
    first, second = bridge.unembed(bridge.ln_final(residual))[0, 0, tokens[:, part]].tolist()
    lens.append(first - second)
    print(f"Layer {layer}: {lens[-1]:+.2f}")
"""
_HOOKED = """hooks = {0}.hooks()  # a list of (hook name, function), which takes yours too
{1}_margin = float(result.margin_of(bridge.run_with_hooks(tokens, fwd_hooks=hooks)))
print(f"{2}: {{{1}_margin:+.4f}} nats (NumLens: {{{0}.edited.margin:+.4f}})")
"""


def bridge_script(options: CompareOptions) -> list[str]:
    lines = [*_comparing(options), _BRIDGED]
    if options.every_edit(patch=False):
        lines.append(_HOOKED.format("result", "edited", "Edited"))
    if options.patch:
        lines += [patch_line(options), _HOOKED.format("patched", "patched", "Patched")]
    return [*lines[:-1], lines[-1].rstrip()]


PRESENTER = Presenter(CompareOptions, compute, view, script, bridge_script)
