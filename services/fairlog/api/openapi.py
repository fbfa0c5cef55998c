"""The OpenAPI document, made from the routes and the structs."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fairlog.api.calls import Route
from fairlog.api.json_schema import Json, schema_components
from fairlog.readmodel.reader import Page
from fairlog.readmodel.views import LocalQueueView, QueueView
from fairlog.remote.wire import LINES_TYPE, MAX_EVENTS, PROBLEM_TYPE, Problem, Verdicts
from fairlog_schemas.codec import encode
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import Name
from fairlog_schemas.quantity import PATTERN

_REFERENCE = "#/components/schemas/{name}"
_QUANTITY = {
    "description": 'A number or a Kubernetes quantity ("500m", "4Gi"), held in thousandths.',
    "anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": f"^{PATTERN}$"}],
}
_CLOUDEVENT = {
    "description": "A CloudEvent 1.0 whose `type` is an event's, and whose `data` holds the event's other fields.",
    "type": "object",
    "required": ["specversion", "id", "source", "type"],
    "properties": {
        "specversion": {"const": "1.0"},
        **{name: {"type": "string", "minLength": 1} for name in ("id", "source", "type")},
        "data": {"type": "object"},
    },
}
_HEADERS = {
    "post_events": (
        "Idempotency-Key",
        "The `id` of an event that has none. A repeat is a duplicate, and another event gets 422.",
    ),
    "stream": ("Last-Event-ID", "The seq after which to go on."),
}
_QUEUES = Page[QueueView | LocalQueueView]  # msgspec describes no union of structs without a tag


@cache
def openapi_document(routes: tuple[Route, ...]) -> bytes:
    kinds = [Name, AnyEvent, Problem, Verdicts, Entry, Page[QueueView], LocalQueueView]
    kinds += [
        kind for route in routes for kind in (route.query, route.answer, route.body) if kind not in (None, _QUEUES)
    ]
    found, components = schema_components(kinds, _REFERENCE)
    schemas = dict(zip(kinds, found, strict=True))
    schemas[_QUEUES] = schemas[Page[QueueView]]
    items = components[_name(schemas[_QUEUES])]["properties"]["items"]
    items["items"] = {"anyOf": [items["items"], schemas[LocalQueueView]]}
    components["Entry"]["properties"]["redacted"] = {"type": "boolean", "description": "A payload is left out."}
    queries = {route.query: components[_name(schemas[route.query])] for route in routes}
    for query in queries:
        del components[_name(schemas[query])]
    document = {
        "openapi": "3.1.0",
        "info": {"title": "fairlog", "version": version("fairlog"), "license": {"name": "Apache-2.0"}},
        "security": [{"bearer": []}, {}],
        "paths": {route.path: {route.method.lower(): _operation(route, queries, schemas)} for route in routes},
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Quantity": _QUANTITY, "CloudEvent": _CLOUDEVENT, "Event": schemas[AnyEvent], **components},
        },
    }
    return encode(document).replace(rb'\\Z"', b'$"')  # only Python's patterns end so


def _operation(route: Route, queries: dict[Any, Json], schemas: dict[Any, Json]) -> Json:
    name, query = route.handler.__name__, queries[route.query]
    parameters = [_parameter(field, field in query["required"], kind) for field, kind in query["properties"].items()]
    if "{pool}" in route.path:
        parameters.insert(0, {"name": "pool", "in": "path", "required": True, "schema": schemas[Name]})
    if name in _HEADERS:
        header, about = _HEADERS[name]
        parameters.append({"name": header, "in": "header", "description": about, "schema": {"type": "string"}})
    answer, body = schemas[route.answer], {"requestBody": _events_body()} if route.method == "POST" else {}
    if route.body:
        body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schemas[route.body]}}}}
    if name == "post_events":
        answer = {"anyOf": [answer, schemas[Verdicts]]}
    about = "The answer."
    if route.media_type != "application/json":
        about, answer = f"Each item is an {_name(answer)}.", {"type": "string"}
    responses = {
        "200": {"description": about, "content": {route.media_type: {"schema": answer}}},
        "default": {"description": "A problem.", "content": {PROBLEM_TYPE: {"schema": schemas[Problem]}}},
    }
    summary = route.handler.__doc__
    return {"operationId": name, "summary": summary, "parameters": parameters, **body, "responses": responses}


def _parameter(name: str, is_required: bool, schema: Json) -> Json:
    schema = dict(schema["anyOf"][0] if "anyOf" in schema else schema)  # the other choice is null: leave it out
    about = {"description": schema.pop("description")} if "description" in schema else {}
    return {"name": name, "in": "query", "required": is_required, **about, "schema": schema}


def _events_body() -> Json:
    event, cloud_event = _reference("Event"), _reference("CloudEvent")
    content = {
        "application/json": {"anyOf": [event, {"type": "array", "items": event, "maxItems": MAX_EVENTS}]},
        LINES_TYPE: {"type": "string", "description": "An event a line."},
        "application/cloudevents+json": cloud_event,
        "application/cloudevents-batch+json": {"type": "array", "items": cloud_event, "maxItems": MAX_EVENTS},
    }
    return {"required": True, "content": {media_type: {"schema": schema} for media_type, schema in content.items()}}


def _reference(name: str) -> Json:
    return {"$ref": _REFERENCE.format(name=name)}


def _name(reference: Json) -> str:
    return str(reference["$ref"].rpartition("/")[2])
