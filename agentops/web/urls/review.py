from django.urls import include, path

from agentops.web.pages import metrics, report, review

_run = [
    path("review/", review.review_page, name="review"),
    path("report/", report.report_page, name="report"),
    path("report/changes/", report.changes_page, name="report-changes"),
    path("report/edit/", report.edit_page, name="report-edit"),
    path("report/download/", report.download, name="report-download"),
    path("checkpoint/download/", review.download_checkpoint, name="checkpoint-download"),
]
urlpatterns = [
    path("reports/", report.report_list, name="reports"),
    path("agents/<agent:name>/metrics/", metrics.metrics_page, name="metrics"),
    path("runs/<str:run_id>/", include(_run)),
]
