"""What is allowed in an agent's folder, and probably not meant."""

import re
from collections.abc import Iterator

from access.models import Workspace
from runs.agents.folder import Folder
from runs.agents.stamps import find_stamp
from runs.clock import now
from runs.connectors.declared import Files, Http, Mcp
from runs.money.prices import price_for
from runs.tools.meaning import has_recall_extra

_SECRET_FILE = re.compile(
    r"(^|/)(id_(rsa|ecdsa|ed25519)|credentials(\.\w+)?|secrets?\.\w+|[^/]+\.(env|pem|key|p12|pfx))$"
)
_UNENCRYPTED = re.compile(r"http://(?!(localhost|127\.[\d.]+|\[::1\])([:/]|$))")


def cautions(workspace: Workspace, folder: Folder) -> Iterator[str]:
    definition = folder.definition
    for model in dict.fromkeys(filter(None, [definition.model, definition.context.summary_model])):
        if price_for(workspace, model, now()) is None:
            yield f"{model} has no price, so its runs are unpriced and the limit on cost cannot halt them."
    if stamp := find_stamp(definition.instructions, now()):
        yield stamp.words
    for tool in definition.tools.values():
        if tool.effect == "idempotent" and not tool.takes_key:
            lacks = "idempotency_argument" if tool.connector else "idempotency_key parameter"
            yield (
                f"{tool.name} is declared idempotent and has no {lacks}. After a crash it runs again;"
                ' unless that is harmless, declare it "once".'
            )
        if isinstance(tool.connector, Files) and tool.connector.operation == "run" and not tool.approval:
            yield f"{tool.name} runs any command that the model writes, with your rights and without approval."
    reached = [tool.connector for tool in definition.tools.values() if isinstance(tool.connector, Http | Mcp)]
    for name in dict.fromkeys(one.name for one in reached if one.secrets and _UNENCRYPTED.match(one.url)):
        yield f"The url of {name} starts with http://, so its secrets cross the network unencrypted."
    if definition.context.recall_model and not has_recall_extra():
        yield (
            'recall_model is set, and the "recall" extra is not installed here. A worker that lacks it recalls notes by'
            " their words alone."
        )
    if secrets := [path for path in folder.files if _SECRET_FILE.search(path)]:
        yield f"Reviewers can read every file of a version, and these look like secrets: {', '.join(secrets[:5])}."
