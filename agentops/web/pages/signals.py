"""Signals and levers, and the runs behind each."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agentops.web.pages.costs import narrowed
from agentops.web.requests import Request
from runs.insights.costs.levers import levers
from runs.insights.costs.signals import MOST_RUNS, SIGNALS, Bar, Signal, find_signal, profiled
from runs.views.listing import titles

BARS_SHOWN = 6
MOST_BARS = 200
MOST_READINGS = 100
_LEVERS = Signal("What would save most", "Estimates, with the agent's actions held fixed.", "usd", "sum", lambda *_: ())


@require_safe
def signals_page(request: Request) -> HttpResponse:
    wanted, context = narrowed(request)
    if wanted is None:
        return render(request, "lab/signals.html", context, status=400)
    runs = profiled(request.actor, wanted)
    charts = [(name, signal, signal.bars(runs), signal.total(runs)) for name, signal in SIGNALS.items()]
    context.update(runs=len(runs), most_runs=MOST_RUNS, levers=levers(runs), charts=charts, shown=BARS_SHOWN)
    return render(request, "lab/signals.html", context)


@require_safe
def signal_page(request: Request, name: str) -> HttpResponse:
    signal = _LEVERS if name == "levers" else find_signal(name)
    wanted, context = narrowed(request)
    context.update(name=name, signal=signal)
    if wanted is None:
        return render(request, "lab/signal.html", context, status=400)
    runs = profiled(request.actor, wanted)
    bars = signal.bars(runs)
    if signal is _LEVERS:
        bars = [Bar(lever.label, lever.readings, lever.saving_usd) for lever in levers(runs)]
    label = request.GET.get("bar") or (bars[0].label if bars else "")
    readings = next((bar.readings for bar in bars if bar.label == label), [])
    named = titles(request.actor, [reading.run for reading in readings[:MOST_READINGS]])
    context.update(
        bars=bars,
        shown=MOST_BARS,
        label=label,
        count=len(readings),
        readings=[(reading, named[reading.run.uid]) for reading in readings[:MOST_READINGS]],
    )
    return render(request, "lab/signal.html", context)
