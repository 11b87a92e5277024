"""Write api.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import ibl_abm

# title: the modules whose public names it lists
SECTIONS = {
    "Simulating": ("simulation", "engine", "decision_maker", "catalog"),
    "Policies": ("policies", "traits", "similarity"),
    "Problems": ("problems", "tpt"),
    "Writing your own": ("parameters", "one_by_one", "batch", "checking", "errors"),
    "Trials and measures": ("trials", "reading"),
    "Fitting": ("fitting", "likelihood"),
}
# What the engine calls, and users have no need of.
INTERNAL = {"from_grid", "before_choices", "advance_states", "inertia_decided", "own", "presents"}


def call(name, function):
    """Return a signature without its annotations."""
    signature = inspect.signature(function)
    bare = [
        x.replace(annotation=x.empty) for x in signature.parameters.values() if x.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    text = re.sub(r"=<dataclasses._MISSING_TYPE [^>]+>", "=...", text)
    return name + re.sub(r"<function ([\w.]+) at \w+>", r"\1", text).replace("(/, ", "(")


def prose(value):
    """Return a docstring as Markdown, with the entries of its sections as lists."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(value.__doc__))
    text = re.sub(r"^(Args|Attributes|Returns):\n", r"*\1*\n\n", text, flags=re.M)
    text = re.sub(r"^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^ {4}", "", text, flags=re.M)


def members(cls):
    """Yield a line for each method and property, unless a public parent has it."""
    found = {}
    for parent in cls.__mro__:
        if parent is not cls and getattr(ibl_abm, parent.__name__, None) is parent:
            found = {name: x for name, x in found.items() if not hasattr(parent, name)}
            break
        if parent.__module__.startswith("ibl_abm"):
            found = dict(vars(parent)) | found
    for name, member in sorted(found.items()):
        is_property = isinstance(member, property | cached_property)
        if (
            name[0] != "_"
            and name not in INTERNAL
            and (is_property or callable(getattr(cls, name)))
        ):
            head = name if is_property else call(name, getattr(cls, name))
            if member.__doc__:
                yield f"- `{head}`: " + re.sub(r"\n(?=.)", "\n  ", prose(member))


def entry(name, value):
    if inspect.ismodule(value):
        own = {k: x for k, x in vars(value).items() if inspect.isfunction(x) and k[0] != "_"}
        functions = {k: x for k, x in own.items() if x.__module__ == value.__name__}
        return "\n".join(entry(f"{name}.{k}", x) for k, x in functions.items())
    made_by_us = name in ("Participant", "ParticipantView", "Batch", "InputError") or hasattr(
        value, "_parts"
    )
    lines = [f"### {name}", *([] if made_by_us else [f"`{call(name, value)}`"]), prose(value)]
    if inspect.isclass(value) and (listed := list(members(value))):
        lines += ["*Methods and properties*", "\n".join(listed)]
    return "\n\n".join(lines) + "\n"


def reference():
    public = {name: getattr(ibl_abm, name) for name in sorted(ibl_abm.__all__, key=str.lower)}
    home = {k: getattr(x, "__module__", x.__name__).split(".")[1] for k, x in public.items()}
    assert set(home.values()) <= {module for own in SECTIONS.values() for module in own}
    parts = ["# API reference\n\nImport these from `ibl_abm`. `make_api.py` writes this page.\n"]
    for title, modules in SECTIONS.items():
        parts += [f"## {title}\n", *(entry(k, x) for k, x in public.items() if home[k] in modules)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
