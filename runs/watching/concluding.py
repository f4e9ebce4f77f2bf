"""A check's end: its outcome, its alert, and the promotion that waited for it, in one commit."""

import msgspec
from msgspec.structs import replace

from access import audit
from access.actors import Actor, present_role
from access.errors import Conflict
from access.models import Role
from runs import clock
from runs.agents.stamps import find_stamp
from runs.agents.versions import definition_of, make_current
from runs.evaluating.models import FAILED, PASSED, Evaluation
from runs.evaluating.reporting import report_of
from runs.money.prices import price_list
from runs.notifying import outbox
from runs.notifying.models import Webhook
from runs.watching import gate
from runs.watching.comparing import Comparison, compare, figures
from runs.watching.finding import locked
from runs.watching.models import Outcome, Watch, WatchCheck
from runs.watching.samples import Sample, sample_of

_RESULTS = ("outcome", "trouble", "stand_in", "samples", "comparison", "accepted_ms")


def conclude(check: WatchCheck, evaluation: Evaluation) -> None:
    watch, workspace, report = check.watch, evaluation.workspace, report_of(evaluation)
    definition = definition_of(workspace, check.version)
    trials = evaluation.trials.filter(policy=definition.context.policy).select_related("run").order_by("pk")
    done = [trial for trial in trials if trial.outcome in (PASSED, FAILED)]
    samples = [sample_of(trial, definition.model) for trial in done]
    if len(done) < len(trials):
        check.trouble = report.why or "A run was cancelled."
    if not samples:
        give_up(check, check.trouble)
        return
    # An endpoint of any name may turn out to be the stand-in.
    check.stand_in = any(trial.run and trial.run.stand_in for trial in done)
    check.samples = msgspec.to_builtins(samples)
    listed, now = price_list(workspace), clock.now()
    prices = {model: price for model in _models(samples) if (price := listed.peak(model, now))}
    if unpriced := _models(samples) - prices.keys():
        raise Conflict(f"{min(unpriced)} has no price now.")
    comparison = Comparison(figures(samples, prices))
    if baseline := gate.accepted(watch).filter(stand_in=check.stand_in).first():
        accepted = msgspec.convert(baseline.samples, list[Sample])
        theirs = {model: price for model in _models(accepted) if (price := listed.peak(model, now))}
        if theirs.keys() == _models(accepted):
            limits = (watch.tolerance, watch.pass_drop)
            comparison = compare(accepted, samples, prices | theirs, baseline.number, *limits)
            comparison = _with_stamp(comparison, check, baseline)
    check.comparison = msgspec.to_builtins(comparison)
    if comparison.regressions:
        check.outcome = Outcome.REGRESSED
    elif check.trouble:
        check.outcome = Outcome.UNFINISHED
    elif comparison.accepted:
        check.outcome = Outcome.PASSED
    elif not baseline and watch.agent.current_id == check.version_id and report.verdict == "passed":
        check.outcome, check.accepted_ms = Outcome.PASSED, clock.now_ms()
    else:
        check.outcome = Outcome.UNMATCHED
    _commit(check, comparison)


def _with_stamp(comparison: Comparison, check: WatchCheck, baseline: WatchCheck) -> Comparison:
    """Its cost falls between versions, so no check's runs show it. An admin who has accepted one knows of it."""
    workspace = check.watch.agent.workspace
    now, before = (definition_of(workspace, one.version).instructions for one in (check, baseline))
    is_known = baseline.accepted_by and find_stamp(before, baseline.version.created_at)
    if is_known or not (stamp := find_stamp(now, check.version.created_at, before)):
        return comparison
    return replace(comparison, regressions=[*comparison.regressions, f"Broken prefix. {stamp.words}"])


def give_up(check: WatchCheck, why: str) -> None:
    check.outcome, check.trouble, check.samples = Outcome.UNFINISHED, audit.storable(why), []
    check.comparison = check.accepted_ms = None
    _commit(check, None)


def _models(samples: list[Sample]) -> set[str]:
    return {model for sample in samples for model in (sample.model, *sample.usage)}


def _commit(check: WatchCheck, comparison: Comparison | None) -> None:
    with locked(check.watch.agent) as watch:
        still_open = WatchCheck.objects.filter(pk=check.pk, outcome=Outcome.OPEN)
        if watch is None or not still_open.update(**{name: getattr(check, name) for name in _RESULTS}):
            return
        workspace = watch.agent.workspace
        if check.accepted_ms:
            subject = f"{watch.agent.name}: check {check.number} of v{check.version.number}"
            audit.append(workspace, watch.owner, "watch.accepted", subject, "It is the first result.")
        if check.outcome != Outcome.PASSED:
            _alert(watch, check, comparison)
        elif watch.candidate == check.version and present_role(workspace, watch.candidate_by) == Role.ADMIN:
            deployer = Actor(workspace, Role.ADMIN, watch.candidate_by)
            make_current(deployer, watch.agent, check.version, f"It passed check {check.number} of its watch.")


def _alert(watch: Watch, check: WatchCheck, comparison: Comparison | None) -> None:
    agent = watch.agent
    topic = "watch.regressed" if check.outcome == Outcome.REGRESSED else "watch.inconclusive"
    facts = {
        "workspace": agent.workspace.slug,
        "agent": agent.name,
        "version": check.version.number,
        "check": check.number,
        "outcome": check.outcome,
        "stand_in": check.stand_in,
        "comparison": comparison,
        "path": f"/watches/{agent.name}/{check.number}/",
    }
    for webhook in Webhook.objects.filter(workspace=agent.workspace, agent__in=["", agent.name], paused=False):
        if topic in webhook.topics:
            outbox.queue(webhook, topic, clock.now_ms(), facts)
