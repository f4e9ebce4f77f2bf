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
}

_MADE_UP = re.compile(
    rb"test|dummy|example|fake|sample|insecure|change.?me|your|x{4}|\*{3}|^(pass(word|wd)?|secret|pwd)$", re.I
)


def is_plausible(detector: str, secret: bytes) -> bool:
    """Two detectors go by the place and not the form of a value, and code is full of made-up ones in such places."""
    if detector == "named-secret":
        return bool(re.search(b"[0-9]", secret)) and not _MADE_UP.search(secret)
    return detector != "url-password" or not _MADE_UP.search(secret)


OWN_KEY = "provider-key"
_OWN_VARIABLE = re.compile(r"DEEPSEEK_API_KEY|AGENTOPS_\w*(?:_KEY|_SECRET|_PASSWORD)")
# A shorter one could be an ordinary word.
_LEAST_KEY_CHARACTERS = 12


def own_keys() -> tuple[str, ...]:
    """The keys that this process was given. No rule or exemption lets one through."""
    values = (os.environ[name].strip() for name in os.environ if _OWN_VARIABLE.fullmatch(name))
    return tuple(sorted({value for value in values if len(value) >= _LEAST_KEY_CHARACTERS and value.isprintable()}))
