"""A connector as a version stores it, with its tool. A field added later needs a default."""

from typing import Literal

from msgspec import Struct

from runs.connectors.variables import names_in

Place = Literal["path", "query", "body"]
Operation = Literal["list", "read", "search", "write", "edit", "run"]


class Declared(Struct, frozen=True, kw_only=True, tag_field="kind"):
    # Of its table in agent.toml.
    name: str
    not_secret: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name not in self.not_secret)


class Mcp(Declared, frozen=True, kw_only=True, tag="mcp"):
    # The server's name for it.
    tool: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    # Whether one session may serve several runs.
    shared: bool = False
    idempotency_argument: str | None = None

    @property
    def variables(self) -> tuple[str, ...]:
        return names_in(self.command, *self.args, *self.env.values(), self.url, *self.headers.values())

    def __str__(self) -> str:
        return f"MCP server {self.name}: {self.tool}"


class Parameter(Struct, frozen=True):
    place: Place
    sent_as: str


class Http(Declared, frozen=True, kw_only=True, tag="http"):
    url: str
    method: str
    path: str
    headers: dict[str, str] = {}
    query: dict[str, str] = {}
    body: Literal["json", "form"] = "json"
    idempotency_header: str = "Idempotency-Key"
    parameters: dict[str, Parameter] = {}

    @property
    def variables(self) -> tuple[str, ...]:
        return names_in(self.url, *self.headers.values(), *self.query.values())

    def __str__(self) -> str:
        return f"HTTP {self.method} {self.url.rstrip('/')}{self.path}"


class Sql(Declared, frozen=True, kw_only=True, tag="sql"):
    sqlite: str = ""
    postgres: str = ""
    max_rows: int = 1000
    allow_privileged: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        return names_in(self.sqlite, self.postgres)

    @property
    def secrets(self) -> tuple[str, ...]:
        return super().secrets if self.postgres else ()

    def __str__(self) -> str:
        return f"{'SQLite' if self.sqlite else 'PostgreSQL'} database {self.name}"


class Files(Declared, frozen=True, kw_only=True, tag="folder"):
    path: str
    operation: Operation
    # The run's input that names a folder within `path`.
    input: str | None = None
    # Git runs what its hooks and settings name, so a write there would be a command that nobody approved.
    exclude: tuple[str, ...] = (".git", ".env", ".env.*")
    env: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return (*names_in(self.path), *self._for_commands)

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(name for name in self._for_commands if name not in self.not_secret)

    @property
    def _for_commands(self) -> tuple[str, ...]:
        return self.env if self.operation == "run" else ()

    def __str__(self) -> str:
        return f"Folder {self.path}: {self.operation}"


Connector = Mcp | Http | Sql | Files
