"""Reads text as a file would be read."""

import json
import textwrap

import pytest

from fairlog.errors import InputError
from fairlog.formats.files import read_files


class Reading:
    """`read(text)` gives the events as dicts, `read.fault(text)` the error, and `read.warnings` the last warnings."""

    def __init__(self, folder):
        self.folder = folder
        self.warnings = []

    def records(self, content, name="in.yaml", **options):
        path = self.folder / name
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        self.warnings = []
        return list(read_files([path], warn=self.warnings.append, **{"live": False} | options))

    def __call__(self, content, name="in.yaml", **options):
        return [json.loads(record.json) for record in self.records(content, name, **options)]

    def fault(self, content, name="in.yaml", **options):
        with pytest.raises(InputError) as caught:
            self.records(content, name, **options)
        return str(caught.value).removeprefix(f"{self.folder}/")


def manifest(kind, spec="{}", name="x", version="kueue.x-k8s.io/v1beta2", more=""):
    return f"---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n{more}\n"


def job(pod="", spec="", labels="", name="name: j", containers="[{name: c, resources: {requests: {cpu: 1}}}]"):
    return (
        f"---\napiVersion: batch/v1\nkind: Job\n"
        f"metadata: {{{name}, labels: {{kueue.x-k8s.io/queue-name: q, {labels}}}}}\n"
        f"spec: {{template: {{spec: {{containers: {containers}, {pod}}}}}, {spec}}}\n"
    )
