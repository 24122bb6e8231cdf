"""Describes the operations in OpenAPI 3.1."""

from importlib.metadata import version
from typing import Any

import msgspec

from thoughtline.interfaces.web.rest import Failure, has_body
from thoughtline.operations.operation import Operation
from thoughtline.plugin.installed import all_operations

_FAILURES = {
    "400": "An argument is wrong.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The token does not allow it, or the origin is not allowed.",
    "404": "There is no such thing in this project.",
    "409": "The store's state stands in the way.",
    "413": "The body is too large.",
    "421": "The host is not allowed.",
    "429": "Too many requests. See Retry-After.",
    "503": "The store is unavailable. Try again.",
}
_PROJECT = {
    "name": "project",
    "in": "query",
    "description": "Default: the server's project if the token is for it, else the token's first.",
    "schema": {"type": "string"},
}


def document() -> dict[str, Any]:
    operations = [*all_operations().values()]
    (failure, *results), schemas = msgspec.json.schema_components(
        [Failure, *(each.result for each in operations), *(each.arguments for each in operations)],
        ref_template="#/components/schemas/{name}",
    )
    failures = {
        status: {"description": text, "content": _json(failure)}
        for status, text in _FAILURES.items()
    }
    references = {status: {"$ref": f"#/components/responses/{status}"} for status in failures}
    paths: dict[str, dict[str, Any]] = {}
    for operation, result in zip(operations, results, strict=False):
        paths.setdefault(operation.path, {})[operation.method.lower()] = {
            "operationId": operation.name,
            "summary": operation.description,
            **_request(operation, schemas.pop(operation.name)),
            "responses": {"200": {"description": "Done.", "content": _json(result)}, **references},
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Thoughtline", "version": version("thoughtline")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": failures,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _request(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    properties, required = arguments["properties"], arguments["required"]
    parameters = [_PROJECT]
    for name in [*properties]:
        place = "path" if f"{{{name}}}" in operation.path else "query"
        help = {"description": operation.help[name]} if name in operation.help else {}
        if place == "path" or not has_body(operation):
            parameter = {"name": name, "in": place, "required": name in required, **help}
            schema = _without_null(properties.pop(name))
            value = {"content": _json(schema)} if name in operation.objects else {"schema": schema}
            parameters.append(parameter | value)
        else:
            properties[name] |= help
    if not properties:
        return {"parameters": parameters}
    arguments["required"] = [name for name in required if name in properties]
    body = {"required": bool(arguments["required"]), "content": _json(arguments)}
    return {"parameters": parameters, "requestBody": body}


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop null from a parameter's schema, since a URL cannot express it."""
    options = (each for each in schema.get("anyOf", ()) if each != {"type": "null"})
    return next(options, schema)


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
