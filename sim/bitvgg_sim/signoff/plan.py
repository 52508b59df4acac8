"""The test plan's points that follow from a case itself. hdl/cover_points.sv has those inside the engine."""

from .cases import Case
from .graph_points import graph_points
from .program_points import program_points


def points_of(case: Case) -> dict[str, bool]:
    hits: dict[str, bool] = {}
    for name, hit in (*graph_points(case), *program_points(case)):
        hits[name] = hits.get(name, False) or bool(hit)
    return hits
