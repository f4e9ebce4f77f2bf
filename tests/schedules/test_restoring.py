from runs.audit.restored import settle_after_restore


def test_times_since_the_backup_do_not_fire_after_a_restore(office, monkeypatch):
    monkeypatch.setattr("runs.audit.restored.now_ms", lambda: office.now)
    office.create(missed="all", overlap="wait")
    office.tick("01:00", "02:00")
    backed_up, office.now = office.now, office.now + 3 * 3_600_000 + 1000
    assert settle_after_restore(backed_up) == [run.uid for run in office.runs()]
    office.end_runs()
    office.tick("05:01", "06:00")
    assert office.history() == [(1, "started", 1), (2, "skipped", 1), (6, "started", 1)]
