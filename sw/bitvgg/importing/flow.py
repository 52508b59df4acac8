"""From a file that a front end has read to a model that means what the file does, and has been checked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from bitvgg_golden import BitvggError, Model, predict
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape
from bitvgg_golden.reference import input_codes

from ..batches import takes_pictures
from ..compiler import refusals
from ..conventions import InputRange, has_picture_shape
from ..data.checks import holds_pictures, one_input_shape
from ..data.class_names import labels_among, numbered_classes
from ..heads import NAMES, ImportedHead
from ..model_kinds import is_imported_detector
from ..outputs import listed
from ..progress import progress_bar
from .agreement import Agreement
from .classes import Names, possible_orders, says_classes, scores_output, stated_names
from .endings import EndingKind
from .examples import Examples
from .heads import HeadSearch
from .loss import Quantized, QuantizingLoss
from .meaning import InputMeaning, meaning_by_range, refuse_sliver, stated_meaning
from .options import ImportOptions
from .pixels import with_channels_reversed, with_pixel_table
from .probes import probe_images, probe_values
from .report import ImportReport
from .samples import calibration_samples, unseen_inputs
from .source import Conversion, ConversionPlan, InputForm, OutputForm, SourceNetwork, closed_sizes
from .trials import find_convention, find_order

# The check holds so many input values at once, as float32.
VALUES_PER_PART = 2**25

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Imported:
    """The finished `model`, whose first output is number `first` of the `conversion`.

    That is None if the source's `scores` come from the model's tail.
    """

    model: Model
    network: SourceNetwork
    conversion: Conversion
    form: InputForm
    outputs: Sequence[OutputForm]
    scores: OutputForm
    first: int | None
    meaning: InputMeaning
    examples: Examples | None
    notes: Sequence[str]

    def probes(self) -> Array:
        port, shape = self.model.source_input, self.model.input_shape
        return probe_values(port, shape) if port and not port.is_picture else probe_images(shape)

    def check(self, *batches: Array) -> Agreement:
        """On uint8 pictures or batches of the network's own input; by default on noise."""
        model, batches = self.model, batches or (self.probes(),)
        agreement = Agreement(self.network.runtime, self.network.is_exact)
        step, total = max(1, VALUES_PER_PART // math.prod(model.input_shape)), sum(map(len, batches))
        with progress_bar(total=total, desc="checking", unit="input", delay=1, leave=False) as progress:
            for part in (batch[at : at + step] for batch in batches for at in range(0, len(batch), step)):
                values, codes, pixels = self._fed(part)
                done = 0
                for runs in self.conversion.compare(values, codes, agreement):
                    count = len(runs.ours[0])
                    agreement.add(runs, self.conversion.model, self.first)
                    if pixels is not None and not done:
                        self._compare_finished(agreement, pixels[:count], runs.ours)
                    done += count
                    progress.update(count)
        return agreement

    def _fed(self, batch: Array) -> tuple[Array, Array, Array | None]:
        """The network's own input, the codes that its conversion reads, and the pixels if it is those."""
        form, convention, port = self.form, self.meaning.convention, self.conversion.model.source_input
        if convention and form.are_pixels(batch):
            pixels = batch.reshape(len(batch), *form.shape)
            codes = input_codes(self.model, pixels)
            codes = codes[..., ::-1] if convention.channel_order == "bgr" else codes
            return form.from_pixels(pixels, convention), codes, pixels
        if port is None:
            raise BitvggError("this graph starts with a lookup table, so its inputs must be uint8 pictures")
        values = form.from_numbers(batch)
        return values, port.codes(values, form.shape), None

    def _compare_finished(self, agreement: Agreement, pixels: Array, wanted: Sequence[Array]) -> None:
        """The model that is written has its outputs, and perhaps its channels, in another order."""
        pairs = zip(listed(predict(self.model, pixels)), _first_to_front(wanted, self.first), strict=True)
        if wrong := sum(np.count_nonzero(ours != theirs) for ours, theirs in pairs):
            agreement.count("the reordering of channels", 0, 0, wrong)


def import_network(network: SourceNetwork, options: ImportOptions) -> ImportReport:
    """Raises `BitvggError` if the engine cannot run the network, or if it would take a guess."""
    imported = convert(network, options)
    model, examples = imported.model, imported.examples
    test = examples.test.select(slice(options.limit)) if examples else None
    batches = {"test": test.images if test else None, "given": options.inputs}
    if network.is_float and options.inputs is not None:
        batches.update({"given": None, "held-out": unseen_inputs(imported.form, examples, options.inputs)})
    batches = {origin: batch for origin, batch in batches.items() if batch is not None}
    labels = None
    if test and model.class_names and imported.first is not None and imported.scores.is_vector:
        labels = labels_among(model.class_names, test, options.data)
    steps = (step for output in imported.outputs for ending in output.endings for step in ending.steps)
    agreement, loss = imported.check(*(batch for batch in batches.values() if batch is not None)), None
    if isinstance(imported.conversion, Quantized):
        loss = QuantizingLoss.of(model, imported.conversion, agreement, labels, options.max_loss)
    return ImportReport(
        model,
        agreement,
        " and ".join(batches) or "generated",
        imported.meaning,
        imported.notes,
        _first_to_front(imported.conversion.real_steps, imported.first),
        list({step.origin: step.operator for step in steps}.values()),
        labels,
        network.accuracy_key,
        imported.conversion.host_work,
        loss,
    )


def convert(network: SourceNetwork, options: ImportOptions) -> Imported:
    """All of an import but the check."""
    return _Import(network, options).finish()


class _Import:
    def __init__(self, network: SourceNetwork, options: ImportOptions) -> None:
        self.network, self.options = network, options
        data, inputs = options.data and Path(options.data).expanduser(), options.inputs
        shape = None if options.input_shape is None else tuple(options.input_shape)
        self.is_picture = bool(
            options.convention
            or options.channel_order
            or options.head in NAMES
            or (data and holds_pictures(data))
            or (shape and shape[0] > 1)
            or (inputs is not None and inputs.dtype == np.uint8 and inputs.ndim == 4)
        )
        sizes = _sizes(network, shape, inputs, data or None)
        is_flat = len(sizes) < 3 and inputs is not None and inputs.dtype == np.uint8 and inputs.ndim == 4
        shape = shape or (inputs.shape[1:] if is_flat and inputs is not None else None)
        self.form, self.outputs = network.forms(sizes, shape, self.is_picture)
        require(
            network.is_float or options.max_loss is None,
            "--max-loss is for a float network, and this one is imported with no loss",
        )
        self.examples = Examples(data, self.form) if data else None
        self.first = scores_output(self.outputs, self.form)
        self.scores = self.outputs[self.first]
        self.head_statements = network.head_statements()
        # SSD's vectors hold a value for each box, not for each class.
        self.names = None if self.head_statements.ssd else stated_names(self.scores, options.class_names)
        self.notes: list[str] = []

    def finish(self) -> Imported:
        form = self.form
        meaning = stated_meaning(form, self.options, self.is_picture)
        if not form.has_quantizer:
            meaning = meaning or self._meaning_by_data(None)
        conversion = self.network.convert(self._plan(meaning))
        model, port = conversion.model, conversion.model.source_input
        known = form.range or (InputRange.of(port) if port else None)
        if meaning and meaning.known_from == "user":
            refuse_sliver(meaning, form, known)
        meaning = meaning or self._meaning_by_data(known) or self._meaning_by_range(known)
        if convention := meaning.convention:
            model = with_pixel_table(model, form, convention)
        elif port and form.coding and port.dtype != "float32":
            model = replace(model, source_input=replace(port, real_range=form.coding.real_range))
        first = next((n for n, output in enumerate(model.results) if output.name == self.scores.name), None)
        model = self._with_head(model, conversion.real_steps[first or 0], meaning)
        if first is not None:
            model = self._with_classes(model, conversion, meaning, first)
        elif self.options.class_names and not is_imported_detector(model):
            raise BitvggError(
                f"--classes names scores that the engine gives, and {self.scores.name!r} comes from the"
                " model's tail; leave it out, or end the graph at the scores with --outputs"
            )
        elif self._has_classes and not is_imported_detector(model):
            self.notes.append(
                "The class scores come from the tail, so `run` gives them, and `classify` cannot"
            )
        if convention and convention.channel_order == "bgr":
            model = with_channels_reversed(model)
            for refusal in refusals(model):
                raise BitvggError(f"with its channels turned to RGB, {refusal.name}: {refusal.problem}")
        notes = [meaning.note(form, known), *self.notes, *self._ending_notes(model), *conversion.notes]
        return Imported(
            model,
            self.network,
            conversion,
            form,
            self.outputs,
            self.scores,
            first,
            meaning,
            self.examples,
            notes,
        )

    @property
    def _class_count(self) -> int:
        return len(self.names or ()) or max(self.scores.size, 2)

    @property
    def _has_classes(self) -> bool:
        """Whether anyone says so: the user, the file, or data with a class for each score."""
        if self.scores.is_vector and (self.names or says_classes(self.scores, self.form)):
            return True
        if not (self.examples and self.scores.is_vector and self.scores.labels is None):
            return False
        names, count = self.examples.class_names, self._class_count
        is_numbered = self.scores.size > 1 and set(names) <= set(numbered_classes(count))
        return len(names) == count or (is_numbered and self.scores.size != math.prod(self.form.sizes))

    @property
    def _may_be_logits(self) -> bool:
        """PyTorch's classifiers of pictures end in bare logits."""
        scores = self.scores
        return scores.is_vector and scores.labels is None and 1 < scores.size != math.prod(self.form.sizes)

    @property
    def _numbers(self) -> Array | None:
        """Samples of the network's own input."""
        inputs, examples = self.options.inputs, self.examples
        if inputs is not None and not (self.form.are_pixels(inputs) and self.form.dtype != "uint8"):
            return None if self.form.are_pixels(inputs) else self.form.from_numbers(inputs)
        return examples.tried.images if examples and not examples.are_pictures else None

    def _plan(self, meaning: InputMeaning | None) -> ConversionPlan:
        form, convention = self.form, meaning.convention if meaning else None
        may_be_picture = self.is_picture or has_picture_shape(form.shape)
        is_split = self._class_count > 1 and (self._has_classes or (may_be_picture and self._may_be_logits))
        return ConversionPlan(
            self.first if is_split else None,
            form.pixel_values(convention) if convention else None,
            self._calibration(meaning),
        )

    def _calibration(self, meaning: InputMeaning | None) -> Array | None:
        form, inputs, convention = self.form, self.options.inputs, meaning.convention if meaning else None
        if self.network.is_float:
            return calibration_samples(form, convention, self.examples, inputs)
        calibration = None if form.has_quantizer else self._numbers
        # Less a mean, the channels' pixels have no common steps, and padding falls between two of them.
        is_off_grid = meaning and convention and meaning.known_from == "data" and any(convention.mean)
        has_samples = inputs is not None or calibration is not None
        if convention and not form.has_quantizer and (has_samples or is_off_grid):
            pixels = [np.full((1, *form.shape), pixel, np.uint8) for pixel in (0, 255)]
            if inputs is not None and form.are_pixels(inputs):
                pixels.append(inputs.reshape(len(inputs), *form.shape))
            values = form.from_pixels(np.concatenate(pixels), convention)
            calibration = values if calibration is None else np.concatenate([calibration, values])
        return calibration

    def _classify(self, values: Array) -> Array:
        logits = self.network.run(values, self.first)
        return logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(np.int64)

    def _orders(self, examples: Examples) -> list[Names]:
        """An export of a model whose classes had no names takes the data's."""
        numbers = numbered_classes(self._class_count)
        if self.names and (self.options.class_names or self.names != numbers):
            labels_among(self.names, examples.test, examples.path)
            return [self.names]
        return possible_orders(examples.class_names, len(numbers), examples.path)

    def _meaning_by_data(self, known: InputRange | None) -> InputMeaning | None:
        examples = self.examples
        if not (examples and examples.are_pictures and self._has_classes and self._class_count > 1):
            return None
        if len(np.unique(examples.tried.labels)) < 2:
            return None
        taken, trials = find_convention(
            self._classify, examples, self._orders(examples), known, self.options.channel_order
        )
        self.names = taken.order
        self.notes.append(
            f"The conventions were tried on {len(taken.labels):,} {examples.tried_split} pictures"
        )
        return InputMeaning(taken.convention, "data", trials)

    def _meaning_by_range(self, known: InputRange | None) -> InputMeaning:
        form, options, examples = self.form, self.options, self.examples
        assert known
        if examples and not examples.are_pictures and not options.channel_order:
            return InputMeaning()
        meaning = meaning_by_range(form, known, options, self.is_picture, self._numbers)
        has_pixels = options.inputs is not None and form.are_pixels(options.inputs) and form.dtype != "uint8"
        require(
            meaning.convention or not (has_pixels or examples or options.channel_order),
            f"the graph takes {known}, and nothing says how a pixel becomes one; {known.advice(form.shape)}",
        )
        return meaning

    def _with_head(self, model: Model, step: tuple[float, float], meaning: InputMeaning) -> Model:
        options, stated = self.options, self.head_statements
        model = HeadSearch(
            model, self.scores, step, meaning.convention, stated, options.head, options.class_names
        ).result()
        if is_imported_detector(model):
            self.notes.append(str(ImportedHead.of(model)))
            if len(self.names or ()) != model.maps[model.results[0].source].channels:
                self.names = None
        return model

    def _with_classes(self, model: Model, conversion: Conversion, meaning: InputMeaning, first: int) -> Model:
        """Its scores come first, since every command looks for them there."""
        outputs = _first_to_front(model.results, first)
        scale, zero = conversion.real_steps[first]
        endings, examples, count = self.scores.endings, self.examples, self._class_count
        scale *= next((ending.factor for ending in endings if ending.compete), 1)
        names: Sequence[str] = ()
        shape = model.shapes[outputs[0].source]
        is_row = math.prod(shape) == shape[-1] == count
        if is_row and (self._has_classes or (takes_pictures(model) and self._may_be_logits)):
            names = self.names or numbered_classes(count)
        elif self.names and (self.options.class_names or len(self.names) == shape[-1]):
            # They name a map's channels.
            names = self.names
        if is_row and names and examples and meaning.known_from != "data":
            names = self._names_by_data(examples, meaning)
        if is_row and len(names) == self.scores.size and any(ending.stands_alone for ending in endings):
            outputs[0] = replace(outputs[0], even_odds=zero)
        if self.first:
            self.notes.append(f"The output {outputs[0].name!r} holds the class scores, so it comes first")
            if tail := model.tail:
                model = replace(model, tail=replace(tail, outputs=_first_to_front(tail.outputs, self.first)))
        return replace(model, outputs=outputs, class_names=names, score_scale=scale)

    def _names_by_data(self, examples: Examples, meaning: InputMeaning) -> Names:
        if (orders := self._orders(examples)) == [self.names]:
            return orders[0]
        trial = find_order(self._classify, examples, orders, meaning.convention)
        if not trial.beats_chance:
            self.notes.append(
                "The network does no better than chance on the data, so nothing confirms the order of their"
                " classes; check the input's options, and give --classes"
            )
        return trial.order

    def _ending_notes(self, model: Model) -> Iterator[str]:
        quiet = (EndingKind.QUANTIZE, EndingKind.REPACK)
        for output in self.outputs:
            steps = (step for ending in output.endings for step in ending.steps if step.kind not in quiet)
            if dropped := ", ".join(dict.fromkeys(step.origin for step in steps)):
                yield f"Dropped the final {dropped}: `run` gives the tensor before, as {output.name!r}"
        if model.results[0].first_channel:
            yield "The one output is the second of two scores, so the classes split at a logit of zero"
        elif model.results[0].even_odds is not None:
            yield "Each score is a label of its own, with its own probability"
        elif model.class_names and not self._has_classes:
            yield "Nothing names the outputs, so they are numbered; `run` gives a regressor's values"


def _sizes(network: SourceNetwork, shape: Shape | None, inputs: Array | None, data: Path | None) -> Shape:
    """Those that the file leaves open come from the user's shape, or else from the user's inputs."""
    stated = network.stated_sizes
    if None not in stated:
        return tuple(size for size in stated if size is not None)
    described = "×".join("?" if size is None else str(size) for size in stated)
    given = shape or (None if inputs is None else inputs.shape[1:]) or (data and one_input_shape(data))
    if not given:
        raise BitvggError(
            f"the graph leaves the size of its input open, as {described}"
            f"{', and the pictures differ in size' * bool(data)}; give its --input-shape H,W,C"
        )
    # Pictures from files are RGB, and become grey where the network is.
    for one in (given, *([(*given[:2], 1)] if not shape and inputs is None and len(given) == 3 else [])):
        if sizes := closed_sizes(stated, one):
            return sizes
    raise BitvggError(f"the graph's input is {described}, which an input of shape {given} does not fit")


def _first_to_front(items: Sequence[_Item], first: int | None) -> list[_Item]:
    first = first or 0
    return [items[first], *items[:first], *items[first + 1 :]]
