"""An admin's changes to who reads what, to the rules that label text, and to those on secrets."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar, get_args

import msgspec
from msgspec.structs import replace

from access import audit
from access.actors import Actor
from access.errors import BadInput, NotFound
from access.labels import Label, label_named
from access.models import Role, Workspace
from access.safeguards import Action, Exemption, LabelRule, Safeguards, SecretRule, safeguards_of, touch
from access.secrets.detectors import DETECTORS, OWN_KEY
from access.secrets.patterns import checked_pattern
from access.transactions import write_transaction
from runs.agents.versions import find_version

# Of each kind. Every text that comes in is held against all of them.
MOST_RULES = 100
MOST_DAYS = 36_500
Named = TypeVar("Named", LabelRule, SecretRule)


def current(actor: Actor) -> Safeguards:
    actor.require(Role.ADMIN, "see the rules on labels and secrets")
    return safeguards_of(actor.workspace)


def _change(actor: Actor, action: str, subject: str, edit: Callable[[Safeguards], Safeguards]) -> None:
    """`subject` must not hold a pattern, which may itself be a secret."""
    actor.require(Role.ADMIN, "change the rules on labels and secrets")
    with write_transaction():
        touch(actor.workspace)
        actor.workspace.refresh_from_db()
        before = safeguards_of(actor.workspace)
        if (after := edit(before)) != before:
            if max(len(after.label_rules), len(after.secret_rules), len(after.exemptions)) > MOST_RULES:
                raise BadInput(f"A workspace can have {MOST_RULES} rules of a kind. Join some patterns with |.")
            actor.workspace.safeguards = msgspec.to_builtins(after)
            Workspace.objects.filter(pk=actor.workspace.pk).update(safeguards=actor.workspace.safeguards)
            audit.record(actor, action, subject)


def set_clearances(
    actor: Actor, *, reviewers: str | None = None, operators: str | None = None, agents: str | None = None
) -> None:
    given = {"reviewers": reviewers, "operators": operators, "agents": agents}
    labels = {who: label_named(name) for who, name in given.items() if name is not None}
    _refuse_secrets_to_agents(labels.get("agents"))

    def edit(old: Safeguards) -> Safeguards:
        new = replace(old, **{f"{who}_read": label.value for who, label in labels.items()})
        if new.reviewers_read > new.operators_read:
            raise BadInput("Operators may do all that reviewers may, so they cannot read less.")
        return new

    _change(actor, "clearance.changed", ", ".join(f"{who} read {label.label}" for who, label in labels.items()), edit)


def set_agent_clearance(actor: Actor, agent: str, label: str | None) -> None:
    """With None, the agent reads what agents in general do."""
    current(actor)
    find_version(actor.workspace, agent)
    own = None if label is None else label_named(label)
    _refuse_secrets_to_agents(own)

    def edit(old: Safeguards) -> Safeguards:
        others = [pair for pair in old.agent_reads if pair[0] != agent]
        return replace(old, agent_reads=tuple(sorted(others if own is None else [*others, (agent, own.value)])))

    _change(actor, "clearance.changed", f"{agent} reads {'as other agents do' if own is None else own.label}", edit)


def _refuse_secrets_to_agents(label: Label | None) -> None:
    if label == Label.SECRET:
        raise BadInput("No agent reads secret text: that label is for what must stay out of every prompt.")


def label_rule(actor: Actor, name: str, label: str, agent: str = "", tool: str = "", pattern: str = "") -> LabelRule:
    """Checked, and not yet stored."""
    current(actor)
    if not (agent or tool or pattern):
        raise BadInput("Say what the rule is for: an agent, a tool, a pattern, or several of them.")
    if not (level := label_named(label)):
        raise BadInput("A rule can only raise a label, and internal is the lowest.")
    if agent:
        find_version(actor.workspace, agent)
    return LabelRule(
        rule_name(name), level.value, agent, tool and _tool_name(tool), pattern and checked_pattern(pattern)
    )


def save_label_rule(actor: Actor, rule: LabelRule) -> None:
    """It takes the place of one with the same name."""
    subject = f"{rule.name}: {Label(rule.label).label}"
    _change(actor, "label_rule.saved", subject, lambda old: replace(old, label_rules=_with(old.label_rules, rule)))


def remove_label_rule(actor: Actor, name: str) -> None:
    _change(actor, "label_rule.removed", name, lambda old: replace(old, label_rules=_without(old.label_rules, name)))


def secret_rule(actor: Actor, name: str, action: str, pattern: str = "") -> SecretRule:
    """Checked, and not yet stored. Without a pattern, it is an existing rule or detector with another action."""
    existing = {rule.name: rule.pattern for rule in current(actor).secret_rules}
    name, actions = rule_name(name), get_args(Action)
    if action not in actions:
        raise BadInput(f"The action is one of {', '.join(actions)}.")
    if name == OWN_KEY:
        raise BadInput("Provider keys are always redacted, and no rule changes that.")
    if name in DETECTORS and pattern:
        raise BadInput(f"{name} is a built-in detector. Give your pattern another name.")
    if not (pattern or name in DETECTORS or name in existing):
        raise BadInput(f"There is no rule {name} yet, so it needs a pattern.")
    return SecretRule(
        name, actions[actions.index(action)], checked_pattern(pattern) if pattern else existing.get(name, "")
    )


def save_secret_rule(actor: Actor, rule: SecretRule) -> None:
    subject = f"{rule.name}: {rule.action}"
    _change(actor, "secret_rule.saved", subject, lambda old: replace(old, secret_rules=_with(old.secret_rules, rule)))


def remove_secret_rule(actor: Actor, name: str) -> None:
    if name in DETECTORS:
        current(actor)
        raise BadInput(f"{name} is built in. To switch it off, set its action to allow.")
    _change(actor, "secret_rule.removed", name, lambda old: replace(old, secret_rules=_without(old.secret_rules, name)))


def set_exemption(actor: Actor, tool: str, field: str, exempt: bool = True) -> None:
    current(actor)
    if not re.fullmatch(r"[\w@$.-]{1,64}", field):
        raise BadInput("Give the name of one JSON field, such as next_page_token. It is found at any depth.")
    one = Exemption(_tool_name(tool), field)

    def edit(old: Safeguards) -> Safeguards:
        if not exempt and one not in old.exemptions:
            raise NotFound(f"The field {field} of {tool} is not exempt.")
        kept = dict.fromkeys([*old.exemptions, one])
        return replace(old, exemptions=tuple(each for each in kept if exempt or each != one))

    _change(actor, f"exemption.{'added' if exempt else 'removed'}", f"{field} of {tool}", edit)


def set_second_person(actor: Actor, always: bool) -> None:
    subject = "every approval needs a second person" if always else "as each agent says"
    _change(actor, "approvals.changed", subject, lambda old: replace(old, second_person=always))


def set_review_days(actor: Actor, days: int) -> None:
    current(actor)
    if not 0 <= days <= MOST_DAYS:
        raise BadInput(f"The review period is from 0 to {MOST_DAYS:,} days.")
    _change(actor, "review_period.changed", f"{days} days", lambda old: replace(old, review_days=days))


def rule_name(name: str) -> str:
    if not re.fullmatch("[a-z0-9-]{1,40}", name := name.strip().lower()):
        raise BadInput("A name has 1 to 40 ASCII letters, digits or hyphens, as in customer-id.")
    return name


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[\w.:/@+-]{1,64}", name, re.ASCII):
        raise BadInput(f"{name!r:.70} cannot be a tool's name.")
    return name


def _with(rules: Iterable[Named], new: Named) -> tuple[Named, ...]:
    return tuple(({rule.name: rule for rule in rules} | {new.name: new}).values())


def _without(rules: tuple[Named, ...], name: str) -> tuple[Named, ...]:
    if all(rule.name != name for rule in rules):
        raise NotFound(f"There is no rule {name!r:.50}.")
    return tuple(rule for rule in rules if rule.name != name)
