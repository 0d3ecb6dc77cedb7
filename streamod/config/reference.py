"""Writes the page that lists every key of the config. `make docs` runs it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from streamod.config.model import REGISTRIES, Config
from streamod.config.schema import Schema, block_schema

_INTRODUCTION = """\
# Config reference

<!-- Made by `make docs` from the settings classes. Edit their docstrings, not this page. -->

[Writing a config](config.md) says how durations, paths, addresses and selectors are written. Keys that several types
take are listed once, above the types."""


class Key(NamedTuple):
    name: str
    default: str
    meaning: str


class Kind(NamedTuple):
    section: str
    name: str


def reference() -> str:
    blocks = {
        Kind(section, name): block_schema(registry.load(name))
        for section, registry in REGISTRIES.items()
        for name in sorted(registry.names())
    }
    takers = defaultdict[Key, tuple[Kind, ...]](tuple)
    for kind, block in blocks.items():
        for key in _keys(block):
            takers[key] += (kind,)
    tables = defaultdict[tuple[Kind, ...], list[Key]](list)
    for key, kinds in takers.items():
        tables[kinds].append(key)
    shared = sorted((kinds for kinds in tables if len(kinds) > 1), key=len, reverse=True)
    parts = [_INTRODUCTION, "## Top level", _table(_keys(block_schema(Config)))]
    for section in (*REGISTRIES, None):
        own = [kinds for kinds in shared if _section_of(kinds) == section]
        parts.append(f"## {section.capitalize()}" if section else "## Keys that several sections share")
        for kinds in own:
            parts += [f"For {_in_words(kinds, blocks)}:", _table(tables[kinds])]
        for kind in (kind for kind in blocks if kind.section == section):
            parts += [f"### `{kind.name}` {REGISTRIES[kind.section].kind}", blocks[kind].get("description", "")]
            parts.append(_table(tables[kind,]) if (kind,) in tables else "")
            if any(kind in kinds and not _section_of(kinds) for kinds in shared):
                parts.append("It also takes [keys that several sections share](#keys-that-several-sections-share).")
    return "\n\n".join(filter(None, parts)) + "\n"


def _section_of(kinds: tuple[Kind, ...]) -> str | None:
    return kinds[0].section if kinds[0].section == kinds[-1].section else None


def _in_words(kinds: tuple[Kind, ...], everything: Iterable[Kind]) -> str:
    phrases = []
    for section in dict.fromkeys(kind.section for kind in kinds):
        noun, inside = REGISTRIES[section].kind, [f"`{kind.name}`" for kind in kinds if kind.section == section]
        outside = [f"`{kind.name}`" for kind in everything if kind.section == section and kind not in kinds]
        if len(outside) <= 2 and len(outside) < len(inside):
            phrases.append(f"every {noun}" + (f" but {_listed(outside, 'and')}" if outside else ""))
        else:
            phrases.append(f"the {section if len(inside) > 1 else noun} {_listed(inside, 'and')}")
    return ", and ".join(phrases)


def _listed(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _keys(block: Schema, prefix: str = "") -> Iterator[Key]:
    for name, schema in block["properties"].items():
        if name == "type" and not prefix:
            continue
        default = "required" if name in block.get("required", ()) else ""
        if "default" in schema:
            value = schema["default"]
            default = f"`{value if isinstance(value, str) else _flow(value)}`"
        meaning = " ".join(schema.get("description", "").split())
        choices = [choice for each in _alternatives(schema) for choice in each.get("enum", ())]
        if any(f"`{choice}`" not in meaning for choice in choices):
            meaning += f" Choose from {_listed([f'`{choice}`' for choice in choices], 'and')}."
        yield Key(prefix + name, default, meaning)
        if name not in REGISTRIES:
            for inner in (each for each in _alternatives(schema) if "properties" in each):
                yield from _keys(inner, f"{prefix}{name}.")


def _alternatives(schema: Schema) -> Iterator[Schema]:
    yield schema
    for each in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else [])]:
        yield from _alternatives(each)


def _flow(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(each if isinstance(each, str) else _flow(each) for each in value)}]"
    return orjson.dumps(value).decode()


def _table(keys: Iterable[Key]) -> str:
    rows = [("Key", "Default", "Meaning"), ("---",) * 3, *((f"`{key.name}`", *key[1:]) for key in keys)]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


if __name__ == "__main__":
    print(reference(), end="")
