"""What a queues.yaml comes in: a ConfigMap, or the values of YuniKorn's Helm chart."""

from collections.abc import Iterator
from dataclasses import replace

from fairlog.formats.documents import read_yaml
from fairlog.formats.fields import Fields
from fairlog.formats.statements import Statement
from fairlog.formats.yunikorn.partitions import read_partitions

_POLICY_GROUP = "service.policyGroup"
_SETTINGS = "yunikornDefaults"
_OLDER_KEY = "configuration"  # of charts before 1.2


def read_config_map(config_map: Fields, pool: str | None) -> Iterator[Statement]:
    data = config_map.child("data")
    config_map.child("binaryData").refuse(f"{_file_key(data)}.gz", "a compressed queues.yaml", "unpack it")
    if _file_key(data) in data:
        yield from _read_settings(data, pool)
    else:
        config_map.warn("", f"skipped: it holds no {_file_key(data)}")


def helm_values_in(document: Fields) -> Fields | None:
    """They may lie below the name of a subchart, or in a release of Flux or Argo CD."""
    older = document.values.get(_OLDER_KEY)
    if _SETTINGS in document.values or (isinstance(older, str) and "partitions:" in older):
        return document
    below = (helm_values_in(each) for key in document for each in _mappings_at(document, key))
    return next((found for found in below if found is not None), None)


def _mappings_at(owner: Fields, key: str) -> list[Fields]:
    """Argo CD has a list of sources, and takes values as text too."""
    value = owner.values[key]
    if key == "values" and isinstance(value, str) and (_SETTINGS in value or "partitions:" in value):
        return [_parsed(owner, key, "of Helm values")]
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return owner.children(key)
    return [owner.child(key)] if isinstance(value, dict) else []


def read_helm_values(values: Fields, pool: str | None) -> Iterator[Statement]:
    settings = values.child(_SETTINGS)
    if values.values.get(_OLDER_KEY):
        return _read_file(values, _OLDER_KEY, pool)
    if _file_key(settings) not in settings:
        raise settings.error("", f"it holds no {_file_key(settings)}; give the ConfigMap yunikorn-configs instead")
    return _read_settings(settings, pool)


def _file_key(settings: Fields) -> str:
    return f"{settings.text(_POLICY_GROUP) or 'queues'}.yaml"


def _read_settings(settings: Fields, pool: str | None) -> Iterator[Statement]:
    for key in settings:
        if key not in (_file_key(settings), _POLICY_GROUP):
            settings.warn(key, "no counterpart, so it is ignored")
    return _read_file(settings, _file_key(settings), pool)


def _read_file(owner: Fields, key: str, pool: str | None) -> Iterator[Statement]:
    if isinstance(owner.values[key], dict):
        return read_partitions(owner.child(key).about(""), pool)
    return read_partitions(_parsed(owner, key, "with the key partitions").about(""), pool)


def _parsed(owner: Fields, key: str, what: str) -> Fields:
    documents = read_yaml(owner.text(key), owner.file, first_line=owner.line_of(key) + 1)
    if len(documents) != 1 or not isinstance(documents[0].value, dict):
        raise owner.error(key, f"write one YAML document {what}")
    return replace(owner, values=documents[0].value, line=documents[0].line)
