"""Parses a text with the user's values for its macros, and instantiates a kernel's template."""

import re
from contextlib import suppress
from functools import lru_cache

from ...message import HowToSetValues, Message
from ...refusal import Refusal
from ..parsing import tidy
from ..scope import NotConstant
from ..terms import Term, Unknown
from .clang import Syntax, TranslationUnit
from .errors import check_function, check_supported
from .host import launches_of
from .text import c_in, with_plain_launches, with_values, without_comments

# These are tuples of pairs, and not dictionaries, so that they can be keys of a cache.
Headers = tuple[tuple[str, str], ...]  # each header's path and text
Constants = tuple[tuple[str, object], ...]  # values for macros, `const`s and template parameters

_INSTANTIATOR = "__traced"  # the function that is appended to make clang instantiate a template


@lru_cache(maxsize=8)
def parse_c(
    text: str, headers: Headers, constants: Constants = (), appendix: str = ""
) -> TranslationUnit:
    """Parses the C in a pasted text, followed by the code in `appendix`.

    The text is either C, or Python with C in its strings. Each of `constants` replaces the
    definition of its name, or else is defined as a macro.
    """
    values = dict(constants)
    code, defined = with_values(without_comments(c_in(tidy(text))), values)
    header_texts = {}
    for path, header in headers:
        header_texts[path], defined_in_header = with_values(without_comments(header), values)
        defined |= defined_in_header
    macros = {name: value for name, value in constants if name not in defined}
    # Each `<<<...>>>` becomes ordinary calls. The `;` ends any declaration that was left open.
    return TranslationUnit(f"{with_plain_launches(code)}\n;{appendix}", header_texts, macros)


def kernel_definitions(text: str, headers: Headers) -> dict[str, Syntax]:
    """Returns the `__global__` functions in a text, by names of the form `namespace.kernel`."""
    return {
        name.replace("::", "."): function
        for name, function in parse_c(text, headers).functions()
        if function.children_of_kind("CUDAGLOBAL_ATTR")
    }


def instantiate(text: str, headers: Headers, name: str, constants: Constants) -> Syntax:
    """Returns a kernel's definition, with the constants applied and any template instantiated."""
    generic = kernel_definitions(text, headers)[name]
    check_supported(generic.text, generic.lines.start)
    template_parameters = [
        child
        for child in generic.children
        if child.kind.startswith("TEMPLATE_") and "PARAMETER" in child.kind
    ]
    template_names = {parameter.name for parameter in template_parameters}
    macros = tuple((macro, value) for macro, value in constants if macro not in template_names)
    qualified_name = name.replace(".", "::")
    instance_name = qualified_name
    appendix = ""
    if template_parameters:
        from_host = _host_template_arguments(parse_c(text, headers, macros), generic.name)
        arguments = _template_arguments(template_parameters, dict(constants), from_host)
        instance_name += f"<{', '.join(arguments)}>"
        appendix = f"void {_INSTANTIATOR}() {{ (void)&{instance_name}; }}"

    unit = parse_c(text, headers, macros, appendix)
    functions = dict(unit.functions())
    kernel = functions.get(qualified_name)
    check_function(kernel or generic, unit)
    if template_parameters:
        kernel = _instance_named_in(functions.get(_INSTANTIATOR))
    if not kernel or not kernel.body:
        cause = unit.errors[-1].message if unit.errors else "it has no body"
        raise Refusal(f"`{instance_name}` cannot be instantiated: {cause}.", generic.lines.start)
    return kernel


def _instance_named_in(instantiator: Syntax | None) -> Syntax | None:
    """Returns the instance of the template whose address the appended function takes."""
    if instantiator:
        for node in instantiator.walk():
            if node.kind == "DECL_REF_EXPR":
                return node.referenced
    return None


def _host_template_arguments(unit: TranslationUnit, kernel: str) -> dict[int, Term]:
    """Returns the template arguments, by position, of the first launch that gives any.

    Each is a Term: a formula from the host code, which raises Unknown if it cannot be evaluated.
    """
    for _, arguments in launches_of(unit, kernel):
        if arguments:
            return arguments
    return {}


def _template_arguments(
    parameters: list[Syntax], from_user: dict[str, object], from_host: dict[int, Term]
) -> list[str]:
    """Spells an argument for each template parameter.

    The user's value comes first, then the host's, then the default. A type with none is `float`.
    """
    arguments: dict[str, str] = {}
    for position, parameter in enumerate(parameters):
        name = parameter.name
        is_type = parameter.kind == "TEMPLATE_TYPE_PARAMETER"
        value = from_user.get(name)
        if value is None and not is_type and position in from_host:
            with suppress(Unknown):
                value = int(from_host[position].value(values={}))
        if value is None:
            value = _default_argument(parameter, arguments)
        if is_type:
            arguments[name] = str(value or "float")
        elif value is None:
            # HowToSetValues ends the sentence, for example as "with --set BM=VALUE".
            reason = Message(f"The template needs `{name}`: give it ", HowToSetValues((name,)), ".")
            raise NotConstant(reason, parameter.lines.start, name)
        elif parameter.type.kind == "bool":
            arguments[name] = f"bool({value})"
        else:
            arguments[name] = f"({value})"
    return list(arguments.values())


def _default_argument(parameter: Syntax, earlier_arguments: dict[str, str]) -> str | None:
    """Returns a template parameter's default, with the earlier parameters substituted in it."""
    _, _, default = parameter.text.partition("=")
    if not default.strip():
        return None
    return re.sub(r"\w+", lambda word: earlier_arguments.get(word[0], word[0]), default.strip())
