"""The log's formats. An error's message or traceback can quote a key, so each line is screened."""

import logging
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from runs.monitoring.log_context import logged_run


def _screened(text: str) -> str:
    from access.secrets.screening import plain_screen

    return plain_screen().text(text)


class Screening(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _screened(super().format(record))


class JsonLines(JsonFormatter):
    """Texts are screened before JSON's escapes can disguise a key. A library's extras, which may hold anything, go."""

    def add_fields(self, fields: dict[str, Any], record: logging.LogRecord, texts: dict[str, Any]) -> None:
        fields.update(
            time=datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            level=record.levelname,
            logger=record.name,
            process=record.process,
            run=logged_run.get() or None,
            message=_screened(record.getMessage()),
        )
        if traceback := texts.get("exc_info") or texts.get("stack_info"):
            fields["traceback"] = _screened(str(traceback))

    def format(self, record: logging.LogRecord) -> str:
        # The library would take a dict's keys for fields of the line.
        return super().format(logging.makeLogRecord({**vars(record), "msg": record.getMessage(), "args": ()}))
