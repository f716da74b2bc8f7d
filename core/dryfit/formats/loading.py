"""Files, folders and text to a scenario."""

import sys
from pathlib import Path
from dryfit.formats.assembly import build_scenario
from dryfit.formats.redaction import redact
from dryfit.formats.text import decode_text
from dryfit.formats.yaml_in import parse_yaml
from dryfit.model.base import Source
from dryfit.model.scenario import Manifest


def load(*paths):
    files = [f for p in map(Path, paths) for f in (sorted(p.rglob("*.yaml")) if p.is_dir() else [p])]
    return load_sources((str(f), sys.stdin.buffer.read() if str(f) == "-" else f.read_bytes()) for f in files)


def loads(text, name="pasted"):
    return load_sources([(name, text)])


def load_sources(sources):
    return build_scenario(
        Manifest(
            kind=o["kind"],
            name=o.get("metadata", {}).get("name", ""),
            namespace=o.get("metadata", {}).get("namespace", ""),
            source=Source(file=name, line=d.span.line),
            body=redact(o),
        )
        for name, text in sources
        for d in parse_yaml(text if isinstance(text, str) else decode_text(text, name))
        if d.value
        for o in d.value.get("items", [d.value])
    )
