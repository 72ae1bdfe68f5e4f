"""What a release promises, as plain data. The `make` scripts take it from its code, and the tests from today's."""

import dataclasses
import hashlib
import importlib
import inspect
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import typer.main
from typer.testing import CliRunner

import numlens
from numlens import cli

HERE = Path(__file__).parent
#: A folder's revision, and so a sweep's name, depends on its path as given and on its files' times.
MODEL, SAVED_AT = "model", 1_700_000_000
ON = f"--model {MODEL} --device cpu --dtype float32"
_PLAN = f"--layer 2 --families 20 --steps 0 --rank 12 --n 30 {ON}"
ATLAS = {"prompts": 30, "kept": 4, "patched": 2, "patching_prompts": 2, "tests": 2}
ADAPTER_PLAN = "--traces 2 --batch 1 --tests 2 --rank 1"

#: Every command that prints JSON. In this order, they also make most of the saved work.
COMMANDS = [
    "truth 110cm 1.2m",
    f"prepare {ON}",
    f"compare 110cm 1.2m --shift unit=2 --ablate 1.7 --control --curve first {ON}",
    f"compare 110cm 1.2m --repair --no-neurons {ON}",
    f"neuron 1.7 --model {MODEL}",
    f"sweep --n 30 --sampling natural {ON}",
    f"sweep --setting metric-mass --n 3 --repair {ON}",
    "studies",
    "studies metric-mass",
    "surrogates {study}",
    f"stump --n 3 --study {{study}} {ON}",
    f"versus 3km 20m --other-prompt smaller --other-model {MODEL} {ON}",
    "versus --studies metric-length metric-length-second-model",
    f"models --model {MODEL}",
    f"subspaces evaluate --n 6 {ON}",
    f"subspaces dials --n 2 {ON}",
    f"subspaces repair --n 3 {ON}",
    f"subspaces train {_PLAN}",
    "subspaces saved",
    f"subspaces maps --n 2 --probed 30 {ON}",
    f"subspaces scan --other-layer 1 {_PLAN}",
    "subspaces recorded rivals",
    "subspaces recorded transfer",
    "neurons list",
    f"neurons list --task addition --model {MODEL}",
    f"neurons build --task addition --size quick {ON}",
    f"neurons show 0.1 --task addition {ON}",
    f"neurons knockout --top 3 --n 3 --task addition {ON}",
    f"arithmetic 12+7= {ON}",
    "greater-than --n 2 --device cpu --dtype float32",
    "scales --recorded --scale words",
    "scales --recorded --scale all",
    "scales --recorded --layer 3",
    f"scales --layer 2 --levels poor,fair,good,superb --topics hotel,film {ON}",
    f"multiply 7 8 {ON}",
    f"multiplication study --n 3 --modality text {ON}",
    "multiplication show",
    "multiplication dataset data-set --n 2 --modality text",
    f"strategies probe 47 36 {ON}",
    f"strategies probe --n 2 {ON}",
    f"strategies train {ADAPTER_PLAN} {ON}",
    "strategies trace 47 36",
    "strategies saved",
    "strategies ask {adapter} 47 36 --device cpu --dtype float32",
    "strategies recorded",
    "export /surrogates?study=metric-mass",
    f"record --only examples --out recorded {ON}",
]

#: These make the rest. They are slow, and print what `subspaces recorded` prints.
SLOW_COMMANDS = [
    f"subspaces rivals --seeds 1 --controls 30 {_PLAN}",
    f"subspaces transfer --on time --on volume {_PLAN}",
]

#: Results whose classes have no public name of their own.
RESULTS = [
    'numlens.read_pair("110 cm", "1.2 m")',
    'numlens.read_pairs_text("3 m,2 km\\nx,1 m")',
    'numlens.read_problem("226-68=")',
    "model.identity",
    'numlens.compare(model, "110 cm", "1.2 m")',
    'numlens.compare(model, "110 cm", "1.2 m").neurons',
    'numlens.compare(model, "110 cm", "1.2 m", shift={"unit": 2}).edited',
    'numlens.compare(model, "110 cm", "1.2 m", shift={"unit": 2}).control',
    'numlens.compare(model, "110 cm", "1.2 m", repair=True).repair',
    'numlens.margin_parts(numlens.compare(model, "110 cm", "1.2 m").verdict)',
    "numlens.prepare(model)",
    "numlens.prepare(model).atlas.label(1, 7)",
    "numlens.list_studies()",
    "numlens.list_subspaces()",
    "numlens.list_models()",
    "numlens.surrogates(numlens.sweep(model, n=30))",
    "numlens.Behaviour(numlens.sweep(model, n=30))",
    "numlens.stump(model, tries=3, study=numlens.sweep(model, n=30))",
    "numlens.versus(numlens.sweep(model, n=30), numlens.sweep(model, n=30))",
    "numlens.measure_dials(model, numlens.prepare(model).subspaces, n=2)",
    *(f'numlens.recorded_finding("{study}")' for study in ("maps", "scan", "rivals", "transfer")),
    'numlens.build_atlas(model, "addition", "quick")',
    'numlens.inspect_neuron(model, "0.1", "addition")',
    'numlens.knock_out(model, "addition", top=3, n=3)',
    'numlens.solve(model, "12+7=")',
    'numlens.analyse_layers(model, numlens.make_scale(levels="poor,fair,good,superb", topics="hotel,film"))',
    "numlens.multiply(model, 7, 8)",
    "numlens.load_product_study()",
    "numlens.probe_product(model, 47, 36)",
    "numlens.recorded_probes()",
    "numlens.recorded_adapter_study()",
]


def write(name, values):
    lines = (f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    (HERE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def place_model(folder):
    for file in shutil.copytree(HERE / MODEL, folder / MODEL).iterdir():
        os.utime(file, (SAVED_AT, SAVED_AT))


def _stable(value):
    return repr(value) if isinstance(value, str | int | float | None) else "..."


def parameters(function):
    """Name, kind and default of each. A default that is no plain value is only said to exist."""
    return [
        [one.name, one.kind.name, None if one.default is one.empty else _stable(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def _public(names):
    return sorted({name for name in names if not name.startswith("_")})


def attribute_names(thing):
    return _public([*dir(thing), *getattr(thing, "__dataclass_fields__", ())])


def _ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("numlens")


def public_names():
    """By dotted name under `numlens`: the parameters of what can be called, and otherwise None."""
    found = {}
    for name in [*numlens.__all__, *(f"figures.{name}" for name in numlens.figures.__all__)]:
        thing = numlens
        for part in name.split("."):
            thing = getattr(thing, part)
        error = isinstance(thing, type) and issubclass(thing, Exception)
        found[name] = parameters(thing) if callable(thing) and not error else None
        for attribute in attribute_names(thing) if isinstance(thing, type) and not error else ():
            member = getattr(thing, attribute, None)
            found[f"{name}.{attribute}"] = parameters(member) if inspect.isroutine(member) and _ours(member) else None
    return found


def _application():
    """This file also runs with the releases' code, which has the commands in `cli` itself."""
    return getattr(cli, "app", None) or importlib.import_module("numlens.cli.application").app


def command_line(command=None, path=""):
    """By command: its arguments in order, and its flags."""
    command = command or typer.main.get_command(_application())
    if children := getattr(command, "commands", None):
        return {k: v for name, child in children.items() for k, v in command_line(child, f"{path} {name}").items()}
    found = {}
    for index, one in enumerate(p for p in command.params if p.param_type_name == "argument"):
        found[f"argument {index + 1}"] = one
    for one in (p for p in command.params if p.param_type_name == "option"):
        found |= dict.fromkeys([*one.opts, *one.secondary_opts], one)
    return {
        path.strip(): {
            name: {"required": one.required, "choices": list(map(str, one.type_descriptor.choices or ()))}
            for name, one in found.items()
        }
    }


def printed_keys(command, home):
    """The path to every key of a command's JSON. An export's inner keys name the page's figures, which may change."""

    def paths(value, path):
        if isinstance(value, list):
            return {one for item in value for one in paths(item, f"{path}[]")}
        if isinstance(value, dict) and not (path and command.startswith("export")):
            return {one for key, item in value.items() for one in {f"{path}.{key}"} | paths(item, f"{path}.{key}")}
        return set()

    def first(pattern):
        return min(home.glob(pattern), default=home).name

    words = command.format(study=first("studies/metric-length-*-????????"), adapter=first("adapters/col*"))
    done = CliRunner().invoke(_application(), [*words.split(), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return sorted(paths(json.loads(done.stdout), ""))


def attributes(thing, path, seen):
    """By expression, the attributes of a result and of the results that it holds. Each class is listed once."""
    if isinstance(thing, list | tuple) and not _ours(thing):
        return attributes(thing[0], f"{path}[0]", seen) if thing else {}
    if not _ours(thing) or isinstance(thing, numlens.Model) or type(thing) in seen:
        return {}
    seen.add(type(thing))
    found = {path: attribute_names(thing)}
    for name in _public(getattr(thing, "__dict__", ())):
        found |= attributes(getattr(thing, name), f"{path}.{name}", seen)
    return found


def contents(thing, like=None):
    """All that an opened file holds, with digests for arrays. With `like`, only the attributes that this has."""
    if isinstance(thing, np.ndarray):
        return f"{thing.shape} {hashlib.sha256(np.ascontiguousarray(thing, float).tobytes()).hexdigest()[:16]}"
    if isinstance(thing, pd.DataFrame):
        thing = json.loads(thing.to_json(double_precision=15))
    if isinstance(thing, Mapping):
        by_text = {str(key): value for key, value in thing.items()}
        return {key: contents(by_text[key], like and like[key]) for key in like or by_text}
    if _ours(thing) and not isinstance(thing, tuple):
        names = like or [field.name for field in dataclasses.fields(thing)]
        return {name: contents(getattr(thing, name), like and like[name]) for name in names}
    if isinstance(thing, list | tuple):
        return [contents(*both) for both in zip(thing, like or [None] * len(thing), strict=True)]
    return thing


def opened_whole(saved):
    """Some stores read no more of a file than its header."""
    readers = {"adapter": numlens.Adapter.load, "catalogue": numlens.Catalogue.load}
    kind = saved.row()["kind"]
    if kind in readers:
        return readers[kind](saved.path)
    return saved.load()
