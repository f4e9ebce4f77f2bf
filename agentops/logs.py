"""The log's format. An error's message or traceback can quote a key, so each line is screened."""

import logging


class Screening(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from access.secrets.screening import plain_screen

        return plain_screen().text(super().format(record))
