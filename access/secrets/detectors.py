"""The secrets that are found without any set-up. Each pattern is narrow, as a false match takes text from the agent."""

import os
import re

# In JSON, a URL or a coloured log, a letter or digit stands just before a word that begins a line or a value.
_START = r"(?:\b|\\[nrt]|%[0-9A-Fa-f]{2}|\[[0-9;]*m)"
_QUOTE = r"""\\*["']"""
_BREAK = r"(?:\s|\\+[nrt])"
_KEY_HEADING = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_SECRET_NAME = (
    r"(?i:password|passwd|secret|secret[_-]?(?:access[_-]?)?key|api[_-]?key|(?:access|auth|refresh)[_-]?token)"
)


def _word(pattern: str) -> str:
    return f"{_START}(?P<secret>{pattern})"


# Each name, with what it finds and its pattern. Where a pattern has a group `secret`, only that is replaced.
DETECTORS: dict[str, tuple[str, str]] = {
    "private-key": (
        "A private key in PEM form, whole or cut off",
        rf"{_KEY_HEADING}(?:(?:[A-Za-z0-9+/=:,]|\\+/|-[A-Za-z0-9]|{_BREAK}){{40}}"
        rf"(?:[A-Za-z0-9+/=:,]|\\+/|-[A-Za-z0-9]|{_BREAK})*-----END [A-Z ]*-----"
        rf"|(?:{_BREAK}+(?:[A-Za-z0-9+/=]|\\+/){{20,}})+)",
    ),
    "api-key": (
        "A key that begins sk-, as DeepSeek's, OpenAI's and Anthropic's do",
        _word(r"sk-(?:[A-Za-z0-9]{32,}|(?:proj|ant|svcacct|admin|or)-[A-Za-z0-9_-]{32,})"),
    ),
    "agentops-token": ("One of this product's API tokens", _word("aot_[A-Za-z0-9]{40}")),
    "aws-key": ("An AWS access key id", _word(r"(?:AKIA|ASIA)[A-Z0-9]{16}\b")),
    "github-token": (
        "A GitHub or GitLab token",
        _word(r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}"),
    ),
    "google-key": ("A Google API key or OAuth access token", _word(r"AIza[\w-]{35}|ya29\.[\w.-]{40,}")),
    "slack-token": (
        "A Slack token or webhook address",
        _word(r"xox[abeprs]-[A-Za-z0-9-]{20,}|hooks\.slack\.com/services/[A-Za-z0-9/]{30,}"),
    ),
    "stripe-key": ("A Stripe secret key", _word(r"[rs]k_(?:live|test)_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9+/=]{24,}")),
    "jwt": ("A JSON Web Token", _word(r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}")),
    "authorization": (
        "The value of an Authorization header",
        rf"(?i:authorization)(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?(?i:bearer|basic|token) (?P<secret>[\w.~+/=-]{{16,}})",
    ),
    "url-password": (
        "A password inside an address, as in postgresql://user:password@host",
        r"""://[\w.%+-]*:(?P<secret>[^\s"'\\/@<>{}$\[\]]{3,})@\w""",
    ),
    "named-secret": (
        "A value of 12 or more characters, with a digit, under a name such as password or API_KEY",
        rf"""(?:{_SECRET_NAME}(?:{_QUOTE})? ?[:=] ?{_QUOTE}|[A-Z_]*(?:PASSWORD|SECRET|_KEY|_TOKEN)=(?:{_QUOTE})?)"""
        r"""(?P<secret>[^\s"'\\<>{}()\[\]$,;][^\s"'\\<>{}()\[\],;]{11,})""",
    ),
    "unquoted-secret": (
        "A random-looking value after such a name, in a configuration file, a header or a query",
        rf"{_SECRET_NAME}[ ]{{0,8}}[:=][ ]{{0,8}}(?P<secret>[\w+/!#%@*~^-]{{12,}}=*)",
    ),
}

_MADE_UP = re.compile(
    rb"test|dummy|example|fake|sample|insecure|change.?me|your|x{4}|\*{3}|^(pass(word|wd)?|secret|pwd)$", re.I
)


def is_plausible(detector: str, secret: bytes) -> bool:
    """Some detectors go by the place and not the form of a value, and code is full of made-up ones in such places."""
    if detector == "unquoted-secret":
        return _looks_random(secret)
    if detector == "named-secret":
        return bool(re.search(b"[0-9]", secret)) and not _MADE_UP.search(secret)
    return detector != "url-password" or not _MADE_UP.search(secret)


def _looks_random(value: bytes) -> bool:
    """A name in code has one run of digits at most, and words between its capitals."""
    is_mixed = len(re.findall(rb"[0-9]+", value)) > 1 or len(re.findall(rb"[a-z][A-Z]", value)) > len(value) // 6 > 4
    return is_mixed and value.count(b"_") < 2 and not _MADE_UP.search(value)


OWN_KEY = "provider-key"
_ENDINGS = ("_KEY", "_SECRET", "_PASSWORD", "_TOKEN")
# A shorter one could be an ordinary word.
_LEAST_KEY_CHARACTERS = 12


def own_keys() -> tuple[str, ...]:
    """The keys that this process was given, for itself or for tools. No rule or exemption lets one through."""
    values = (os.environ[name].strip() for name in os.environ if name.endswith(_ENDINGS) and _holds_a_key(name))
    return tuple(sorted({value for value in values if len(value) >= _LEAST_KEY_CHARACTERS and value.isprintable()}))


def _holds_a_key(name: str) -> bool:
    """Another program's SORT_KEY or SSH_KEY may be a column or a path."""
    value = os.environ[name].encode(errors="replace")
    return name.startswith(("DEEPSEEK_", "AGENTOPS_")) or (_looks_random(value) and not value.startswith((b"/", b"~")))
