from tests.web.routes import Routes


def routes(lab, run):
    reply, note = lab.events(run, "model_reply")[0], lab.events(run, "note")[0]
    at = f"/runs/{run.uid}/"
    prompts = [f"{at}{place}/prompt/{end}" for place in (f"events/{reply.seq}", "steps/1") for end in ("", "download/")]
    reads = [
        at,
        *(f"{at}events/{event.seq}/" for event in (reply, note, *lab.events(run, "tool_result"))),
        f"{at}steps/?step=1",
        *prompts,
    ]
    reads += [f"/evidence/{reply.evidence}/", f"/evidence/{reply.evidence}/download/"]
    reads += [f"{at}context/", f"{at}context/?view=table", f"{at}memory/", f"{at}approvals/{reply.seq}/"]
    verbs = ("pause", "resume", "cancel", "settle", "tell", "pin", "unpin", "compact", f"events/{note.seq}/promote")
    form = {"started": lab.state(run).open_calls[0].started, "verdict": "happened"}
    return Routes(
        public=["/healthz", "/readyz", "/sign-in/", "/sign-in/unknown/", "/sign-out/"],
        sockets=[f"{at}live/"],
        shared=["/", "/runs/", "/inbox/", "/password/"],
        reads=reads,
        corrections=[f"{at}events/{reply.seq}/{verb}/" for verb in ("restore", "correct")],
        writes=[f"{at}{verb}/" for verb in verbs],
        shared_writes=["/import/"],
        forms=["/import/", f"{at}compact/"],
        form=form | {"kind": "rule", "text": "Stop.", "ref": reply.evidence, "item": reply.seq},
    )
