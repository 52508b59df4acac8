"""A validation as JUnit XML: a test case for each layer, each untraced output and the cycle gate."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bitvgg_golden.wording import counted

from .comparison import Report
from .verdict import NO_HARDWARE, Verdict

_CLASS_NAME = "bitvgg.validate"
MARK = f'classname="{_CLASS_NAME}"'
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(verdict: Verdict) -> str:
    root = Element("testsuites")
    suite = _add(root, "testsuite", name=verdict.title, timestamp=verdict.date)
    properties = _add(suite, "properties")
    for name, value in verdict.provenance.items():
        _add(properties, "property", name=name, value=value)
    if verdict.error or not verdict.report:
        _add(_case(suite, "run"), "error", message=str(verdict.error))
    if verdict.report and (verdict.report.mismatches or not verdict.error):
        _add_checks(suite, verdict, verdict.report)
    for attribute, tag in _COUNTS.items():
        suite.set(attribute, str(len(list(suite.iter(tag)))))
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True).decode() + "\n"


def _add_checks(suite: Element, verdict: Verdict, report: Report) -> None:
    suite.set("time", f"{report.seconds:.3f}")
    for name, comparison, _ in report.rows:
        case = _case(suite, name)
        if comparison.first:
            verb = "differs" if comparison.mismatches == 1 else "differ"
            count = f"{comparison.mismatches:,} of {counted(comparison.values, 'value')} {verb}"
            _add(case, "failure", message=count).text = _printable(f"First difference: {comparison.first}")
        elif verdict.error:
            _add(case, "skipped", message="the run broke off")
        elif not verdict.hardware:
            _add(case, "skipped", message=f"{NO_HARDWARE}: {verdict.backend} only reproduced the vectors")
    if verdict.max_cycles is not None:
        case = _case(suite, "cycles")
        if verdict.missed_gate:
            _add(case, "failure", message=verdict.missed_gate)


def _case(suite: Element, name: str) -> Element:
    return _add(suite, "testcase", classname=_CLASS_NAME, name=name)


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: _printable(value) for name, value in attributes.items()})


def _printable(text: str) -> str:
    """A file's name may have characters that XML cannot."""
    return "".join(filter(str.isprintable, text))
