"""A validation as one HTML page that needs no other file, script or network."""

import base64
import io
from html import escape

import numpy as np
from PIL import Image

from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

from .comparison import Comparison, Report
from .verdict import NO_HARDWARE, Verdict

MARK = '<div class="verdict '
# Later layers only inherit the error.
MOST_PICTURED_LAYERS = 12
_PICTURE_PIXELS = 224
# A line one pixel wide across a block is plain enough without a ring.
_BLOCK_PIXELS = _PLAIN_AREA = 28
_EQUAL, _FEWEST, _MOST = (226, 232, 240), (251, 176, 104), (153, 27, 27)
_LABELS = {
    "date": "Date",
    "model": "Model",
    "model_hash": "Model hash",
    "vectors": "Vectors",
    "backend": "Back end",
    "engine": "Engine",
    "rtl": "RTL",
}

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1e293b; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem }
.verdict { border-left: 6px solid #15803d; background: #f0fdf4; padding: .6rem 1rem }
.verdict.failed { border-color: #b91c1c; background: #fef2f2 }
.verdict.unchecked { border-color: #b45309; background: #fffbeb }
.verdict p { margin: .15rem 0 } .verdict p:first-child { font-weight: 600 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem; font-size: .85rem }
dt { color: #475569 } dd { margin: 0 }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #e2e8f0; text-align: right }
tr > :first-child { text-align: left; white-space: normal; min-width: 4.5rem }
td:last-child { width: 30% } tr.failed { background: #fef2f2; color: #991b1b }
.bar { height: .7rem; background: #64748b }
.pictures { display: flex; flex-wrap: wrap; gap: 1.5rem }
figure { margin: 0; width: 224px } figcaption, .axis { font-size: .85rem } .axis { color: #475569 }
img { display: block; image-rendering: pixelated; outline: 1px solid #cbd5e1 }
.picture { position: relative; margin-top: .4rem }
.ring { position: absolute; width: 14px; height: 14px; margin: -10px;
        border: 3px solid #dc2626; border-radius: 50% }
@media (max-width: 40rem) {
  table { font-size: .8rem } th, td { padding: .2rem .25rem } tr > :last-child { display: none }
}
"""


def html_page(verdict: Verdict) -> str:
    report = verdict.report
    outcome = "failed" if not verdict.passed else "passed" if verdict.hardware else "unchecked"
    summary = "".join(f"<p>{escape(line)}</p>" for line in (*verdict.summary(), *verdict.timing()))
    provenance = "".join(
        f"<dt>{_LABELS[name]}</dt><dd>{escape(value)}</dd>" for name, value in verdict.provenance.items()
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(verdict.title)}: {NO_HARDWARE if outcome == "unchecked" else outcome}</title>
<style>{_STYLE}</style>
<h1>{escape(verdict.title)}</h1>
{MARK}{outcome}">{summary}</div>
<dl>{provenance}</dl>
{_pictures(report) + _table(report) if report else ""}
</html>
"""


def _table(report: Report) -> str:
    longest = max(cycles or 1 for _, _, cycles in report.rows)
    rows = []
    for name, layer, cycles in report.rows:
        cells = [escape(name), f"{layer.mismatches:,}", "×".join(map(str, layer.shape)), f"{layer.values:,}"]
        if cycles is None:
            cells += "", ""
        else:
            bar = f'<div class="bar" style="width: {cycles / longest:.1%}"></div>'
            cells += f"{cycles:,}" if cycles else "fused", bar
        row = "".join(f"<td>{cell}</td>" for cell in cells)
        rows.append(f'<tr class="{"failed" if layer.mismatches else "equal"}">{row}</tr>\n')
    header = "".join(
        f"<th>{name}</th>" for name in ("Layer", "Mismatches", "Output", "Compared", "Cycles", "")
    )
    return f'<h2>Layers</h2>\n<div class="scrolls"><table>\n<tr>{header}</tr>\n{"".join(rows)}</table></div>'


def _pictures(report: Report) -> str:
    failed = [(name, layer) for name, layer, _ in report.rows if layer.mismatches]
    if not failed:
        return ""
    figures = "\n".join(_figure(name, layer) for name, layer in failed[:MOST_PICTURED_LAYERS])
    left_out = len(failed) - MOST_PICTURED_LAYERS
    later = counted(left_out, "later layer differs", "later layers differ")
    return (
        "<h2>Where the differences lie</h2>\n"
        "<p>Grey is equal in every image, and darker red is more differences. Rings mark small ones."
        " Position (0, 0) is at the top left, and channel 0 at the left."
        f"{f' {later} too.' if left_out > 0 else ''}</p>\n"
        f'<div class="pictures">\n{figures}\n</div>\n'
    )


def _figure(name: str, layer: Comparison) -> str:
    pictures = ""
    if layer.by_position.ndim:
        scale = _PICTURE_PIXELS / max(layer.by_position.shape)
        height, width = (max(round(side * scale), 8) for side in layer.by_position.shape)
        pictures = _picture(layer.by_position, width, height, "position")
    pictures += _picture(layer.by_channel[None], _PICTURE_PIXELS, 20, "channel")
    caption = f"<b>{escape(name)}</b>: {counted(layer.mismatches, 'differs', 'differ')}"
    return f"<figure><figcaption>{caption}</figcaption>{pictures}</figure>"


def _picture(counts: Array, width: int, height: int, what: str) -> str:
    label = f"{np.count_nonzero(counts):,} of {counted(counts.size, what)}"
    # Shrinking by the maximum keeps a lone difference visible.
    for axis in (0, 1):
        step = -(-counts.shape[axis] // _PICTURE_PIXELS)
        counts = np.maximum.reduceat(counts, np.arange(0, counts.shape[axis], step, dtype=np.intp), axis)
    share = (counts / counts.max())[..., None]
    colours = np.where(share > 0, (1 - share) * _FEWEST + share * _MOST, _EQUAL).astype(np.uint8)
    png = io.BytesIO()
    Image.fromarray(colours).save(png, "PNG")
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return (
        f'<div class="picture"><img src="{source}" width="{width}" height="{height}" alt="{label}">'
        f'{_rings(counts, width, height)}</div><div class="axis">{label}</div>'
    )


def _rings(counts: Array, width: int, height: int) -> str:
    """A ring for each block of the picture whose differences cover too few pixels to catch the eye."""
    cell = np.array([height, width]) / counts.shape
    centres = (np.argwhere(counts) + 0.5) * cell
    _, firsts, cells = np.unique(centres // _BLOCK_PIXELS, axis=0, return_index=True, return_counts=True)
    return "".join(
        f'<span class="ring" style="top: {y:.1f}px; left: {x:.1f}px"></span>'
        for y, x in centres[firsts[cells * cell.prod() < _PLAIN_AREA]]
    )
