"""What is allowed in an agent's folder, and probably not meant."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from compaction.prices import price_at
from runs.agents.folder import Folder
from runs.tools.meaning import has_recall_extra

_SECRET_FILE = re.compile(
    r"(^|/)(id_(rsa|ecdsa|ed25519)|credentials(\.\w+)?|secrets?\.\w+|[^/]+\.(env|pem|key|p12|pfx))$"
)


def cautions(folder: Folder) -> Iterator[str]:
    definition = folder.definition
    for model in dict.fromkeys(filter(None, [definition.model, definition.context.summary_model])):
        if price_at(model, datetime.now(UTC)) is None:
            yield f"{model} has no price, so its runs are unpriced and the limit on cost cannot halt them."
    for tool in definition.tools.values():
        if tool.effect == "idempotent" and not tool.takes_key:
            yield (
                f"{tool.name} is declared idempotent and has no idempotency_key parameter. After a crash it runs again;"
                ' unless that is harmless, declare it "once".'
            )
    if definition.context.recall_model and not has_recall_extra():
        yield (
            'recall_model is set, and the "recall" extra is not installed here. A worker that lacks it recalls notes by'
            " their words alone."
        )
    if secrets := [path for path in folder.files if _SECRET_FILE.search(path)]:
        yield f"Reviewers can read every file of a version, and these look like secrets: {', '.join(secrets[:5])}."
