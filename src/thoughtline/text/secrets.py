"""Finds credentials in text and replaces them with a marker such as `[masked:api-key]`.

A secret is recognised by its issuer's prefix or by the words before it, never by entropy alone:
commit hashes and UUIDs look just as random, and are worth remembering.
"""

import re
from functools import partial
from typing import Any

from thoughtline.text.named_secrets import kind_of, named_secrets, secret_name

MAX_PASSES = 4
"""Overlapping matches need several passes, as in `curl -u a:… --user b:…`."""

_PASSWORD_FLAGS = {
    r"(?:mysql|mariadb)[\w-]{0,8}|7z[ar]?|(?:un)?rar": r"-p",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)": r"-a +",
    r"sshpass": r"(?<=sshpass )-p *",
    r"mongo(?:sh|dump|restore|export|import)|cqlsh": r"-p +",
    r"(?:docker|podman|registry|az|oc|cf) login": r"-p +",
    r"sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub|ipmitool": r"-P +",
    r"ldap(?:search|add|modify|delete|whoami|passwd)": r"-w +",
    r"ssh-keygen": r"-[NP] +",
    r"openssl": r"-pass(?:in|out|word)? +pass:",
    r"curl": r"(?:-u|--user) ['\"]?[\w.@-]{1,80}:",
    r"smbclient|rpcclient": r"-U ['\"]?[\w.@/\\-]{1,80}%",
}
"""Programs that take a password after a flag whose name does not say so."""
_ARGUMENT = (
    r"""['"]?((?![$<{\[*-]|(?i:pass(?:word)?)\b)"""
    r"""(?:(?<=')[^\n']{4,200}(?=')|(?<=")[^\n"]{4,200}(?=")|[^\s'"`]{4,}))"""
)

# If a pattern has a capture group, only the group is masked.
_PATTERNS = [
    (kind, re.compile(pattern))
    for kind, pattern in [
        (
            "private-key",
            r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
            r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,40}-----|(?:\s++[A-Za-z0-9+/=]{16,}+)++)",
        ),
        ("aws-access-key", r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"),
        ("github-token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"),
        ("gitlab-token", r"\bgl(?:pat|dt|rt|ptt)-[\w.-]{19,}\w"),
        ("slack-token", r"\b(?:xox[abeprs]|xapp)-[\w-]{10,}"),
        ("webhook", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
        ("google-key", r"\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{20,})"),
        ("stripe-key", r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
        ("api-key", r"(?<![\w-])sk-(?=[\w-]{0,80}[A-Z0-9])[\w-]{20,}"),
        (
            "api-key",
            r"\b(?:(?:hf|npm|gsk|dop_v1|shpat|thl[nt])_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,})",
        ),
        ("api-key", r"\bSG\.[\w-]{16,64}\.[\w-]{16,}"),
        ("api-key", r"\bxai-[A-Za-z0-9]{30,}|\b\d{8,10}:AA[\w-]{30,}"),
        ("password", r"(?i)<(?:password|passwd|secret|token|api_?key)>((?![$\[{])[^<\s]{4,200})</"),
        (
            "password",
            r"(?i)\bidentified (?:with \w{1,40} )?by '((?![$<{\[*]|password')[^\n']{4,200})'",
        ),
        (
            "password",  # A line of .pgpass: host, port, database, user and password.
            r"(?<![^\s'\"`])(?:[\w./-]{1,200}+|\*):(?:\d{4,5}|\*)(?::(?:[A-Za-z_][\w.@-]*+|\*)){2}"
            r":((?![$<{\[*]|password\b)(?:\\.|[^\s:'\"`\\])++)(?!:)",
        ),
        ("jwt", r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
        ("url-password", r"://[^\s:/@]{0,200}+:((?![$<{\[*]|\d+/)[^\s,;'\"]{1,200})@(?=[\w\[])"),
        ("authorization", r"\b[Bb]earer +((?=[\w.~+/-]{0,80}\d)[\w.~+/-]{16,}=*)"),
        ("authorization", r"(?i)authorization[\"']?: *[\"']?(?:basic|token) +([\w+/=]{12,})"),
    ]
]
_PROGRAM = re.compile(rf"\b(?:{'|'.join(_PASSWORD_FLAGS)}) ")
_COMMANDS = [
    re.compile(rf"\b(?:{program}) (?:[^\n|]|(?<=\\)\n){{0,200}}?(?<=\s){flag}{_ARGUMENT}")
    for program, flag in _PASSWORD_FLAGS.items()
]


def mask(text: str, found: set[str], by_name: bool = True) -> str:
    """Return `text` with its secrets masked, and add their kinds to `found`.

    With `by_name=False`, values after a word like `token:` are kept. Topic paths need that, because
    colons separate their levels.
    """
    for _ in range(MAX_PASSES):
        before = text
        for kind, pattern in _PATTERNS:
            text = pattern.sub(partial(_replace, kind, found), text)
        for pattern in _COMMANDS if " -" in text and _PROGRAM.search(text) else ():
            text = pattern.sub(partial(_replace, "password", found), text)
        text = _mask_named(text, found) if by_name else text
        if text == before:
            break
    return text


def mask_json(value: Any, found: set[str], name: str = "") -> Any:
    """Mask every string in a JSON value, and whole values under keys such as `password`."""
    if isinstance(value, dict):
        # In {"name": "DB_PASSWORD", "value": …}, the name stands beside the value.
        beside = next((str(v) for k, v in value.items() if k.lower() in ("name", "key")), "")
        return {
            mask(k, found): mask_json(v, found, beside if k.lower() == "value" else k)
            for k, v in value.items()
        }
    if isinstance(value, list):
        return [mask_json(item, found, name) for item in value]
    if isinstance(value, str):
        value = mask(value, found)
    named = secret_name(name)
    if named and value and (kind := kind_of(named, str(value), is_explicit=True)):
        found.add(kind)
        return f"[masked:{kind}]"
    return value


def _replace(kind: str, found: set[str], match: re.Match[str]) -> str:
    found.add(kind)
    start, stop = match.span(match.re.groups)
    return f"{match.string[match.start() : start]}[masked:{kind}]{match.string[stop : match.end()]}"


def _mask_named(text: str, found: set[str]) -> str:
    kept, done = [], 0
    for start, stop, kind in sorted(named_secrets(text), key=lambda each: (each.start, -each.stop)):
        if start >= done:
            found.add(kind)
            kept += [text[done:start], f"[masked:{kind}]"]
        done = max(done, stop)
    return "".join([*kept, text[done:]])
