"""What an import found, as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Array
from bitvgg_golden.wording import counted

from ..batches import takes_pictures
from ..heads import ImportedHead
from ..model_kinds import is_imported_detector
from ..tails.process import RUNTIMES
from .agreement import Agreement
from .loss import QuantizingLoss
from .meaning import InputMeaning
from .tails import HostWork

OPERATORS_LISTED = 6


@dataclass(frozen=True, eq=False)
class ImportReport:
    """The check ran on inputs of that `origin`, the first of which have `labels` if the model has classes.

    `real_steps` are each output's scale and zero, in codes. `dropped` are the operators after them.
    A float network has its `loss`.
    """

    model: Model
    agreement: Agreement
    origin: str
    meaning: InputMeaning
    notes: Sequence[str]
    real_steps: Sequence[tuple[float, float]]
    dropped: Sequence[str]
    labels: Array | None
    accuracy_key: str
    host_work: HostWork | None = None
    loss: QuantizingLoss | None = None

    @property
    def problem(self) -> str | None:
        return self.agreement.problem or (self.loss.problem if self.loss else None)

    def checked_model(self) -> Model:
        if self.problem:
            raise BitvggError(self.problem)
        return self.model

    def data(self) -> dict[str, Any]:
        model, agreement, convention = self.model, self.agreement, self.meaning.convention
        data: dict[str, Any] = {
            "passed": not self.problem,
            "input_shape": model.input_shape,
            "is_picture": takes_pictures(model),
            "convention": convention and {**asdict(convention), "known_from": self.meaning.known_from},
            "conventions": [
                {**asdict(trial.convention), "accuracy": trial.accuracy}
                for trial in self.meaning.trials
                if trial.convention
            ],
            "classes": model.class_names,
            "head": ImportedHead.of(model).kind if is_imported_detector(model) else None,
            "layers": [{"kind": layer.kind} for layer in model.layers],
            "outputs": list(self._outputs()),
            "tail": self._tail(),
            "dropped": self.dropped,
            "notes": self.notes,
            "score_scale": model.score_scale,
            "images": agreement.inputs,
            "agreement": agreement.percent,
            "ties": agreement.ties,
            "largest_difference": agreement.largest_difference,
            "values": agreement.values,
            "rounded": agreement.rounded,
            "mismatches": agreement.mismatches,
        }
        if accuracies := agreement.accuracies(self.labels):
            data["accuracy"], data[self.accuracy_key] = accuracies
        return {**data, **(self.loss.data() if self.loss else {})}

    def lines(self) -> Iterator[str]:
        model, agreement = self.model, self.agreement
        yield f"Input {'×'.join(map(str, model.input_shape))}, then {', '.join(model.layer_names)}"
        for trial in self.meaning.trials:
            mark = "*" if trial.convention == self.meaning.convention else " "
            yield f"{mark} {trial.accuracy:5.1f}%  {trial.convention}"
        yield from self.notes
        yield from self._tail_lines()
        for output in self._outputs():
            if "zero_point" in output:
                yield (
                    f"Output {output['name']}: {output['dtype']}, of scale {output['scale']:.9g}"
                    f" and zero point {output['zero_point']}"
                )
        if self.loss:
            yield from self._float_lines()
            yield from self.loss.lines()
            return
        mismatches = counted(agreement.mismatches, "mismatch", "mismatches")
        yield (
            f"Layer by layer against {agreement.runtime}: {mismatches} in"
            f" {counted(agreement.values, 'value')}, on {counted(agreement.inputs, self.origin + ' input')}"
        )
        if not agreement.is_exact:
            yield from self._rounding_lines()
        if accuracies := agreement.accuracies(self.labels):
            yield f"Accuracy: {accuracies[0]:.2f}%; {agreement.runtime}: {accuracies[1]:.2f}%"

    def _float_lines(self) -> Iterator[str]:
        agreement, source = self.agreement, f"the float network under {self.agreement.runtime}"
        figures = [f"{agreement.variance_lost:.2f}% of the output's variance is lost"]
        if agreement.percent is not None and self.model.class_names:
            figures.insert(0, f"{agreement.percent:.2f}% of the predictions are the same")
        inputs = counted(agreement.inputs, self.origin + " input")
        yield f"Agreement with {source}, on {inputs}: {', and '.join(figures)}"
        if accuracies := agreement.accuracies(self.labels):
            yield f"Accuracy: {accuracies[0]:.2f}%; {source}: {accuracies[1]:.2f}%"

    def _rounding_lines(self) -> Iterator[str]:
        agreement = self.agreement
        differ = counted(agreement.rounded, "value differs", "values differ")
        yield f"{differ} where a sum lies within float32 rounding of a threshold"
        if not agreement.varies:
            yield "The graph's output never changed, so whole runs show nothing; give varied --inputs"
            return
        if agreement.percent is not None:
            yield (
                f"Agreement with {agreement.runtime}: {agreement.percent:.2f}%"
                f" ({agreement.same_predictions:,} of {agreement.inputs:,} predictions)"
                + f"; in {agreement.ties:,} of the others, the two classes' scores tie"
                * bool(agreement.ties)
            )
        difference, largest = agreement.largest_difference, agreement.largest_output
        yield f"Whole runs differ by at most {difference:.3g}, in outputs of up to {largest:.3g}"
        yield f"The output counts in steps of {self.model.score_scale:.3g}; values closer than that may tie"

    def _tail(self) -> dict[str, Any] | None:
        tail, work = self.model.tail, self.host_work
        if not (tail and work):
            return None
        return {
            "runtime": tail.runtime,
            "operators": tail.operators,
            "causes": work.causes,
            "share_of_multiplications": work.share,
            "engine_outputs": list(self._engine_outputs()),
        }

    def _tail_lines(self) -> Iterator[str]:
        tail, work = self.model.tail, self.host_work
        if not (tail and work):
            return
        yield from (f"The engine stops ahead of {cause}" for cause in work.causes)
        first, *others = tail.operators
        operators = ", ".join(tail.operators)
        if len(others) >= OPERATORS_LISTED:
            operators = f"{len(tail.operators)} operators, from {first} to {others[-1]}"
        runtime = RUNTIMES.get(tail.runtime)
        means = f"{runtime.title}, which needs bitvgg[{runtime.extra}]" if runtime else "NumPy"
        yield (
            f"On the host, with {work.share:.2%} of the multiplications: {operators}."
            f" `run` applies this tail with {means}"
        )
        given = (f"{port.name!r} ({'×'.join(map(str, port.shape or (1,)))})" for port in self.model.results)
        yield f"Vectors, `validate`, `predict` and the C runtime end at the engine's {', '.join(given)}"

    def _outputs(self) -> Iterator[dict[str, Any]]:
        """As `run` gives them."""
        own = {entry["name"]: entry for entry in self._engine_outputs()}
        if not self.model.tail:
            yield from own.values()
            return
        for output in self.model.tail.outputs:
            entry = {"name": output.name, "shape": output.shape, "dtype": output.dtype, "scale": output.scale}
            if self.agreement.is_exact and output.dtype in ("int8", "uint8"):
                entry.update(zero_point=output.zero_point)
            yield own.get(output.name, entry)

    def _engine_outputs(self) -> Iterator[dict[str, Any]]:
        for port, (scale, zero) in zip(self.model.results, self.real_steps, strict=True):
            entry = {"name": port.name, "shape": port.shape, "dtype": port.dtype, "scale": port.scale}
            if self.agreement.is_exact:
                entry.update(scale=scale, zero_point=int(zero - port.zero))
            yield entry
