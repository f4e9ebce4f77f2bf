from django.urls import path

from agentops.web.pages import watches

urlpatterns = [
    path("watches/", watches.watch_list, name="watches"),
    path("watches/<agent:name>/", watches.watch_page, name="watch"),
    path("watches/<agent:name>/check/", watches.start, name="start-check"),
    path("watches/<agent:name>/<ordinal:number>/", watches.watch_page, name="watch-check"),
    path("watches/<agent:name>/<ordinal:number>/accept/", watches.accept, name="accept-check"),
]
