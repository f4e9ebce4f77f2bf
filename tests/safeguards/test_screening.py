"""The screen by itself. The keys here are made of repeated letters, and open nothing."""

import gzip
import json
import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from access.errors import BadInput
from access.safeguards import Exemption, LabelRule, Safeguards, SecretRule
from access.secrets.detectors import DETECTORS, own_keys
from access.secrets.patterns import checked_pattern
from access.secrets.screening import PLACEHOLDER, Screen
from agentops.logs import Screening
from tests.support.corpus import CORPUS, needs_corpus

AWS = "AKIA" + "Q7" * 8
JWT = f"eyJ{'a1' * 8}.eyJ{'b2' * 9}.{'c3' * 12}"
PEM_BODY = "\n".join(["MIIE" + "q9" * 30] * 3)
# Each detector's text, with {} for the secret.
SAMPLES = {
    "private-key": ("{}", f"-----BEGIN RSA PRIVATE KEY-----\n{PEM_BODY}\n-----END RSA PRIVATE KEY-----"),
    "api-key": ("{}", "sk-" + "4f" * 16),
    "agentops-token": ("{}", "aot_" + "Zq" * 20),
    "aws-key": ("{}", AWS),
    "github-token": ("{}", "ghp_" + "x1" * 18),
    "google-key": ("{}", "AIza" + "Q" * 35),
    "slack-token": ("{}", "xoxb-" + "12-" * 8 + "ab"),
    "stripe-key": ("{}", "sk_live_" + "q2" * 12),
    "jwt": ("{}", JWT),
    "authorization": ("Authorization: Bearer {}", "q8" * 12),
    "url-password": ("postgresql://app:{}@db/sales", "hunter2!x"),
    "named-secret": ('password = "{}"', "correct-horse-9"),
    "unquoted-secret": ("aws_secret_access_key = {}", "qQ/zZ" * 8),
}
WRAPPINGS = {
    "plain": lambda text: f"before\n{text}\nafter",
    "json": lambda text: json.dumps({"out": f"before\n{text}\nafter"}),
    "json twice": lambda text: json.dumps({"arguments": json.dumps({"out": f"before\n{text}\nafter"})}),
    "coloured": lambda text: f"before \x1b[32m{text}\n\x1b[0m after",
}


def screen(*rules, key=b"k", keys=(), **more):
    return Screen(Safeguards(secret_rules=rules, **more), key, keys)


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("name", DETECTORS)
def test_each_detector_finds_its_secret_however_it_is_wrapped(name, wrapping):
    context, secret = SAMPLES[name]
    text = WRAPPINGS[wrapping](context.format(secret))
    done = screen()(text.encode(), is_json="json" in wrapping)
    out = done.content.decode()
    assert (done.found, done.original) == ({name: 1}, None)
    assert max(secret.split("\n"), key=len) not in out
    assert PLACEHOLDER.sub("@@", out) == WRAPPINGS[wrapping](context.format("@@"))
    assert screen()(done.content).content == done.content


@pytest.mark.parametrize(
    "text",
    [
        "password = get_password(user)",
        'api_key = os.environ["API_KEY"]',
        'password: "${DB_PASSWORD_FROM_VAULT}"',
        "postgresql://user:${PASSWORD}@host/db http://localhost:8000/a@b",
        "task-" + "a1" * 20,
        'if line == "-----BEGIN PRIVATE KEY-----" or line == "-----END PRIVATE KEY-----":',
        '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}',
        "settings.configure(SECRET_KEY='test-secret-key-1', DATABASE='postgres://user:password@db')",
        "password = sha256_of_password2 or self.password = getPasswordFromVault2()",
        "commit " + "9f" * 20,
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert screen()(text.encode()).found == {}


@pytest.mark.parametrize("place", ["password: {}", "Server=db;Password={};", "/a?api_key={}&b=1", "X-Api-Key: {}"])
def test_a_secret_without_quotes_is_found(place):
    assert PLACEHOLDER.sub("@@", screen().text(place.format("Qq77zzQ8qQz4Zq"))) == place.format("@@")


@pytest.mark.parametrize("wrapping", ["plain", "json", "json twice"])
@pytest.mark.parametrize("before", ["\n", "\t", "é ", '"'])
def test_an_admins_pattern_sees_through_escapes(wrapping, before):
    pattern, text = r"\bZoë\s\d{3}/\d{2}\b", WRAPPINGS[wrapping](f"Oss{before}Zoë\t321/54\nZoë 1")
    done = screen(SecretRule("id", "redact", pattern), label_rules=(LabelRule("id", 2, pattern=pattern),))(
        text.encode()
    )
    expected = WRAPPINGS[wrapping](f"Oss{before}@@\nZoë 1")
    assert (PLACEHOLDER.sub("@@", done.content.decode()), done.label) == (expected, 2)


def test_a_tools_key_in_the_environment_is_known_and_a_path_or_a_column_is_not(monkeypatch):
    given = {"BANK_KEY": "qq77zzq8qqz4zq", "SSH_KEY": "/home/u1/.ssh/id_ed25519", "SORT_KEY": "customer_number"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert set(own_keys()) & set(given.values()) == {given["BANK_KEY"]}


@needs_corpus
def test_no_rule_matches_anything_in_public_transcripts():
    files = [CORPUS / entry["file"] for entry in json.loads((CORPUS / "manifest.json").read_text())["files"]]
    contents = [gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in files]
    assert [it[hit.start - 20 : hit.end] for it in contents for hit in screen().hits(it)] == []
    assert sum(map(len, contents)) > 20_000_000


def test_a_key_that_was_cut_off_is_still_found_and_so_is_one_in_utf_16():
    cut = screen()(f"-----BEGIN PRIVATE KEY-----\n{PEM_BODY}\n[output cut]".encode()).content.decode()
    assert PLACEHOLDER.sub("@@", cut) == "@@\n[output cut]"
    wide = screen()(f"é {AWS}.".encode("utf-16")).content
    assert PLACEHOLDER.sub("@@", wide.decode("utf-16")) == "é @@."


def test_a_placeholder_is_stable_within_a_workspace_and_tells_nothing_outside_it():
    first, again, other = screen()(f"{AWS} {AWS} {AWS[:-1]}8".encode()).content.split()
    assert first == again == screen()(AWS.encode()).content != other
    assert screen(key=b"another")(AWS.encode()).content != first


def test_a_hidden_secret_is_kept_without_those_that_are_redacted_and_an_allowed_one_stays():
    done = screen(SecretRule("iban", "hide", r"DE\d{8}"), SecretRule("jwt", "allow"))(
        f"DE12345678 {AWS} {JWT}".encode()
    )
    assert PLACEHOLDER.sub("@@", done.content.decode()) == f"@@ @@ {JWT}"
    assert PLACEHOLDER.sub("@@", done.original.decode()) == f"DE12345678 @@ {JWT}"


def test_an_exemption_holds_for_its_field_and_tool_and_never_for_a_provider_key():
    exempting = screen(exemptions=(Exemption("orders", "next"),), keys=("own-key-0123456789",))
    page = json.dumps({"page": {"next": JWT}, "session": JWT}).encode()
    assert json.loads(exempting(page, tool="orders").content)["page"]["next"] == JWT
    assert (exempting(page, tool="orders").found, exempting(page, tool="other").found) == ({"jwt": 1}, {"jwt": 2})
    assert exempting(b'{"next": "own-key-0123456789"}', tool="orders").found == {"provider-key": 1}


_values = st.recursive(
    st.text('ab1 "\\\né', max_size=6) | st.integers(0, 999) | st.just("card 4111") | st.just(4111),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(_values, st.sampled_from(["4111", r"4111\S*", r"41.{2,9}", r"\S?4111"]))
def test_json_stays_json_and_loses_the_secret_whatever_the_pattern_runs_over(value, pattern):
    out = screen(SecretRule("card", "redact", pattern))(json.dumps([value]).encode(), is_json=True, tool="t").content
    assert "4111" not in PLACEHOLDER.sub("", json.dumps(json.loads(out)))


@pytest.mark.parametrize(
    ("pattern", "why"), [("a*", "empty"), ("(?<=a)b", "look-around"), ("(", "missing"), ("", "one line")]
)
def test_an_unfit_pattern_is_refused_with_its_cause(pattern, why):
    with pytest.raises(BadInput, match=why):
        checked_pattern(pattern)


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert screen(SecretRule("slow", "redact", checked_pattern("(a+)+b")))(b"a" * 100_000).found == {}


def test_the_log_holds_no_key_in_a_message_or_a_traceback(monkeypatch):
    monkeypatch.setenv("AGENTOPS_ENDPOINT_LOCAL_KEY", "plain-words-as-a-key")
    error = ValueError("refused plain-words-as-a-key")
    record = logging.LogRecord("x", logging.ERROR, "f", 1, "saw %s", (AWS,), (ValueError, error, None))
    assert PLACEHOLDER.sub("@@", Screening().format(record)) == "saw @@\nValueError: refused @@"
