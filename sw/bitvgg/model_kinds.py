"""Tells classifiers and detectors from other models."""

from bitvgg_golden import BitvggError, Model

from .batches import takes_pictures, why_no_picture

# The key in `Model.preprocessing` under which a detector keeps how its output is read.
DETECTOR = "detector"
# Version 1 is that of the detectors that bitvgg trains.
IMPORTED_DETECTOR_VERSION = 2


def is_detector(model: Model) -> bool:
    return DETECTOR in model.preprocessing


def is_imported_detector(model: Model) -> bool:
    stored = model.preprocessing.get(DETECTOR)
    return isinstance(stored, dict) and stored.get("version") == IMPORTED_DETECTOR_VERSION


def check_classifier(model: Model, of_pictures: bool = True) -> None:
    if reason := why_no_classifier(model, of_pictures):
        raise BitvggError(reason)


def why_no_classifier(model: Model, of_pictures: bool = False) -> str | None:
    """None if the model gives an input one score for each class."""
    shape = model.shapes[model.results[0].source]
    if is_detector(model):
        return "this model is a detector; use `bitvgg detect`, with --score to evaluate it"
    if of_pictures and not takes_pictures(model):
        return f"{why_no_picture(model)}; `bitvgg run` takes any model"
    if model.tail and model.tail.outputs[0].name != model.results[0].name:
        problem = "its answer comes from its tail, on the host (`import --outputs` can end it at its scores)"
    elif max(shape[:-1], default=1) > 1:
        problem = f"its output is a map of {'×'.join(map(str, shape))}"
    elif not model.class_names:
        problem = "its outputs are no classes (`import --classes` names them)"
    else:
        return None
    wanted = "classifier of pictures" if of_pictures else "classifier"
    return f"this model is no {wanted}: {problem}; `bitvgg run` takes any model"
