"""Renders a chat template with Jinja2, under the settings that transformers gives it.

weft-llama embeds this script. Its standard input is JSON: the template, its variables and some conversations.
It prints a JSON list with a "text" or an "error" for each conversation. The template is a stranger's program, so it
runs in Jinja's sandbox, and Linux ends this process if it takes too much.
"""

import json
import resource
import sys
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, TemplateSyntaxError, ext, nodes, sandbox, utils
from jinja2.parser import Parser


class GenerationTag(ext.Extension):
    """{% generation %} marks the assistant's words for training, and adds nothing to the text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class PublicNamespace(utils.Namespace):
    """A namespace that cannot pose as another kind of object, since it holds none of Python's special attributes."""

    def __init__(self, /, *pairs: Any, **values: Any) -> None:
        utils.Namespace.__init__(self)
        for name, value in dict(*pairs, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise TemplateError(f"a namespace cannot hold the name {name}")
        utils.Namespace.__setitem__(self, name, value)


def to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def make_environment() -> sandbox.ImmutableSandboxedEnvironment:
    environment = sandbox.ImmutableSandboxedEnvironment(
        extensions=[ext.LoopControlExtension, GenerationTag], lstrip_blocks=True, trim_blocks=True
    )
    environment.filters["tojson"] = to_json
    del environment.filters["attr"]  # Before Jinja 3.1.6, it leads out of the sandbox.
    environment.globals.update(
        dict=lambda *pairs, **values: dict(*pairs, **values),  # The class itself would bring its mutating methods.
        namespace=lambda *pairs, **values: PublicNamespace(*pairs, **values),
        raise_exception=raise_exception,
        strftime_now=lambda format: datetime.now().strftime(format),
    )
    return environment


def describe(error: Exception) -> dict[str, str]:
    place = f"line {error.lineno}: " if isinstance(error, TemplateSyntaxError) else ""
    return {"error": place + (str(error) or type(error).__name__)[:300].encode(errors="replace").decode()}


def render(template: Template, turns: list[list[str]], request: Any) -> dict[str, str]:
    messages = [{"role": role, "content": content} for role, content in turns]
    try:
        text = template.render(
            **request["tokens"],
            messages=messages,
            add_generation_prompt=messages[-1]["role"] == "user",
            tools=None,
            documents=None,
        )
        if len(text.encode()) > request["text_bytes"]:
            raise TemplateError(f"its text passes the limit of {request['text_bytes']} bytes")
    except Exception as error:
        return describe(error)
    return {"text": text}


def main() -> None:
    request = json.loads(sys.stdin.buffer.read())
    for kind, limit in [(resource.RLIMIT_CPU, request["seconds"]), (resource.RLIMIT_DATA, request["memory_bytes"])]:
        inherited = resource.getrlimit(kind)[1]
        least = limit if inherited == resource.RLIM_INFINITY else min(limit, inherited)
        resource.setrlimit(kind, (least, least))
    print(flush=True)  # If no more follows this empty line, the template passed the limit on time.
    try:
        template = make_environment().from_string(request["template"])
    except Exception as error:
        print(json.dumps([describe(error) for _ in request["conversations"]]))
        return
    print(json.dumps([render(template, turns, request) for turns in request["conversations"]]))


if __name__ == "__main__":
    main()
