import random

# The benchmark puts it beside this file.
import workload


def read_log(page: int, run_id: str) -> str:
    """Reads one page of the log."""
    return workload.make_page(random.Random(f"{run_id}/{page}"), page)
