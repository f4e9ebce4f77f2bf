"""Harbor's Agent Trajectory Interchange Format: one trajectory, or a list in which sub-agents name their parent."""

from dataclasses import replace

from compaction.prices import Usage
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_written, dig, model_name
from runs.ingest.formats.chat_fields import read_content, read_result_content
from runs.ingest.formats.figures import cost, counted
from runs.ingest.limits import MAX_GENERATIONS, MAX_RUNS, check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Compacted, Reply, Said, Transcript

FORMAT = "atif"


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(str(dig(one, "schema_version")).startswith("ATIF") for one in document.head):
        return []
    roots: list[Transcript] = []
    earlier: dict[str, tuple[Transcript, int]] = {}
    for number, run in enumerate(document.records(), 1):
        check_count(number, "runs", MAX_RUNS)
        parent, depth = earlier.get(run.inner("parent_trajectory_ref").identifier("session_id"), (None, 0))
        transcript = _transcript(run, notes, depth)
        (parent.children if parent else roots).append(transcript)
        if session := run.identifier("session_id"):
            earlier.setdefault(session, (transcript, depth + 1))
    return roots


def _transcript(run: Fields, notes: Notes, depth: int) -> Transcript:
    check_count(depth, "levels of sub-agents", MAX_GENERATIONS)
    turns, model = Turns(notes), model_name(dig(run.values, "agent", "model_name"))
    for step in run.each("steps"):
        _add_step(turns, step, model, notes)
    if run.get("continued_trajectory_ref"):
        notes.add(run.at("continued_trajectory_ref"), "the run goes on in another file, which imports on its own")
    totals = run.get("final_metrics")
    usage = counted(*(dig(totals, f"total_{kind}_tokens") for kind in ("prompt", "completion", "cached")))
    return replace(
        turns.transcript(FORMAT, model, usage, cost(dig(totals, "total_cost_usd"))),
        children=[_transcript(child, notes, depth + 1) for child in run.each("subagent_trajectories")],
        name=run.inner("agent").text("name"),
    )


def _add_step(turns: Turns, step: Fields, model: str | None, notes: Notes) -> None:
    source, text = (
        step.text("source").strip().lower(),
        read_content(replace(step, values={"content": step.get("message")}), notes),
    )
    results = [result for result in step.inner("observation").each("results") if result.get("content") is not None]
    if dig(step.values, "extra", "context_management", "boundary") == "replace":
        turns.add_compaction(Compacted("\n\n".join(read_result_content(result, notes) for result in results) or text))
        return
    if source == "agent":
        calls = tuple(
            Call(call.identifier("tool_call_id"), call.text("function_name"), as_written(call.get("arguments") or {}))
            for call in step.each("tool_calls")
        )
        usage = counted(*(dig(step.values, "metrics", f"{kind}_tokens") for kind in ("prompt", "completion", "cached")))
        if step.get("is_copied_context"):
            # It was paid for in the trajectory that it comes from.
            usage = Usage()
        turns.add_reply(
            Reply(text, step.text("reasoning_content"), calls, usage, model_name(step.get("model_name")) or model)
        )
    elif source in ("system", "user"):
        turns.add_said(Said("user" if source == "user" else "system", text))
    else:
        notes.add_unknown(step.at("source"), source)
    for result in results:
        content, call_id = read_result_content(result, notes), result.identifier("source_call_id")
        if call_id or (source == "agent" and turns.awaits("")):
            turns.add_result(content, result.at("source_call_id"), call_id=call_id)
        else:
            turns.add_observation(content)
