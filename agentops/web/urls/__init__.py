from django.urls import include, path, register_converter

from agentops.web import errors
from agentops.web.pages import (
    accounts,
    agents,
    context,
    curating,
    health,
    holds,
    lists,
    memory,
    prompt,
    run,
    schedules,
    upload,
    versions,
)
from agentops.web.requests import AgentName, Ordinal

register_converter(Ordinal, "ordinal")
register_converter(AgentName, "agent")

# Each has its routes in a module beside this one.
_AREAS = (
    *("identity", "audit", "money", "monitoring", "evaluating", "costs", "watching", "operating", "inbox"),
    *("evidence", "tracing", "review", "safeguards", "integrating"),
)
_run = [
    path("", run.run_page, name="run"),
    path("events/<ordinal:seq>/", run.run_page, name="event"),
    path("events/<ordinal:seq>/prompt/", prompt.prompt_page, name="event-prompt"),
    path("events/<ordinal:seq>/prompt/download/", prompt.download_prompt, name="event-prompt-download"),
    path("steps/", run.jump_to_step, name="jump"),
    path("steps/<ordinal:step>/prompt/", prompt.prompt_page, name="prompt"),
    path("steps/<ordinal:step>/prompt/download/", prompt.download_prompt, name="prompt-download"),
    path("context/", context.context_page, name="context"),
    path("compact/", context.compact, name="compact"),
    path("memory/", memory.memory_page, name="memory"),
    path("tell/", curating.tell, name="tell"),
    path("retire/", curating.retire, name="retire"),
    path("events/<ordinal:seq>/allow/", curating.allow, name="allow"),
    path("pin/", curating.pin, name="pin"),
    path("unpin/", curating.unpin, name="unpin"),
    path("events/<ordinal:seq>/promote/", curating.promote, name="promote"),
    path("events/<ordinal:seq>/restore/", curating.restore, name="restore"),
    path("events/<ordinal:seq>/correct/", curating.correct, name="correct"),
]
_agent = [
    path("", agents.agent_page, name="agent"),
    path("versions/<ordinal:number>/", agents.agent_page, name="version"),
    path("versions/", versions.versions_page, name="versions"),
    path("versions/<ordinal:number>/promote/", versions.promote, name="promote-version"),
    path("schedule/", schedules.create, name="new-schedule"),
    path("compare/", agents.compare, name="compare"),
    path("start/", agents.start, name="start"),
]
_schedule = [
    path("", schedules.schedule_page, name="schedule"),
    path("edit/", schedules.edit, name="edit-schedule"),
    path("pause/", schedules.pause, name="pause-schedule"),
    path("resume/", schedules.resume, name="resume-schedule"),
    path("run/", schedules.run_now, name="run-schedule"),
    path("delete/", schedules.delete, name="delete-schedule"),
]
urlpatterns = [
    path("", lists.home, name="home"),
    path("healthz", health.health, name="health"),
    path("readyz", health.ready, name="ready"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-in/<str:token>/", accounts.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("password/", accounts.password, name="password"),
    path("runs/", lists.runs, name="runs"),
    path("runs/<str:run_id>/", include(_run)),
    path("agents/", agents.agent_list, name="agents"),
    path("agents/<agent:name>/", include(_agent)),
    path("schedules/", schedules.schedule_list, name="schedules"),
    path("schedules/<slug:name>/", include(_schedule)),
    path("holds/", holds.holds_page, name="holds"),
    path("holds/lift/", holds.lift, name="lift"),
    path("import/", upload.upload, name="upload"),
    *(path("", include(f"agentops.web.urls.{area}")) for area in _AREAS),
    path("", include("agentops.api.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
