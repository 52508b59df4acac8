"""Version 2 of the model file, and the bytes that version 1 keeps for good."""

import copy
import hashlib
import json
import struct
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from bitvgg.shipped import model_path
from bitvgg_golden import (
    SCORE_BITS,
    Add,
    AveragePool,
    BitvggError,
    Concat,
    Conv,
    Dense,
    DepthToSpace,
    Input,
    Interpolate,
    Model,
    Multiply,
    Output,
    Pool,
    Requantizer,
    Reshape,
    Slice,
    Table,
    Upsample,
    load_model,
    load_vectors,
    model_hash,
    save_model,
    trace,
)
from bitvgg_golden.model import identity_table
from bitvgg_golden.operators import OPERATORS
from bitvgg_golden.tail import FinalOutput, Tail
from support.networks import small_model

STORED = Path(__file__).parent / "stored"


def every_field():
    """A model in which each field of each class leaves its default somewhere."""

    def weights(*shape):
        return (np.arange(np.prod(shape)) * 37 % 15 - 7).astype(np.int8).reshape(shape)

    def terms(channels, addend, shift, **options):
        options = {name: np.resize(term, channels) for name, term in options.items()}
        return Requantizer(*(np.resize(term, channels) for term in ([1, 3], addend, shift)), **options)

    halves, ties = terms(4, 2**13, 6, pivot=[5, -9], drop=7), terms(4, 34, 7, tie_parity=[0, 1, -1])
    layers = [
        Conv(weights(4, 3, 2, 1), halves, 8, (1, 0, 2, 1), 9, 250, stride=(2, 1), groups=2, bottom_code=2),
        Pool(np.array([True, False, False, True]), size=3, stride=2, padding=1),
        Upsample((2, 2)),
        AveragePool((2, 3), ties, 4, 14, stride=1, padding=(0, 1, 1, 1), pad_code=3, sources=(1,)),
        Add(weights(2, 4).astype(np.int32), terms(4, 1500, 9), 4, 12, sources=(3, 4)),
        Concat(sources=(5, 4)),
        Dense(np.where(weights(3, 192) > 0, 1, -1).astype(np.int8), terms(3, 400, 5), 4, 13),
        Dense(weights(2, 3), terms(2, 0, 0), SCORE_BITS),
    ]
    source = Input((2, 7, 6), np.array([[-1.5, 0.1, np.inf], [0, 1, 2]]), True, False, "int8")
    outputs = [Output(8, "類別", 0.25), Output(5, "map", 0.1, 3, "int8", (3, 24), True, 1)]
    table = identity_table(2)[:, ::-1]
    return Model(
        (7, 6, 2), table, 8, layers, ["no", "是"], 0.25, {"border": 1}, source_input=source, outputs=outputs
    )


def with_later_operators(model):
    """The stored file of `every_field` is older than these, and than the fields that are set here."""
    terms = Requantizer(*np.repeat([[1], [0], [8]], 2, axis=1))
    layers = [
        Slice((1, 0, 0), (4, 6, 4), (2, 1, 1), sources=(5,)),
        DepthToSpace((2, 1)),
        Table(np.arange(32, dtype=np.uint8).reshape(2, 16) % 4, 2),
        Multiply((1, 7), terms, 4, 9, sources=(11, 10)),
        Interpolate(np.array([[0, 3, 1]]), np.array([[1, 2, 2], [5, 4, 0]]), terms, 8, 200),
        Concat(axis=0, sources=(13, 13)),
        Reshape((8,)),
        Dense(np.arange(-255, 255, 32, dtype=np.int16).reshape(2, 8), terms, 8),
    ]
    final = FinalOutput("final", (3,), "int8", 0.25, -4, np.array([1, 0, 1]))
    return replace(
        model,
        layers=[*model.layers, *layers],
        source_input=replace(model.source_input, channels_reversed=True, real_range=(-1.0, 2.5)),
        outputs=[*model.outputs, Output(16, "later", even_odds=3.0)],
        tail=Tail(("later",), (final,), ("GATHER",), "litert", np.arange(5, dtype=np.uint8)),
    )


def leaves(value):
    """Every plain value and array in a model, with the class and the field that hold it."""
    for field in fields(value):
        item = getattr(value, field.name)
        parts = [part for part in (item if isinstance(item, tuple) else [item]) if is_dataclass(part)]
        for part in parts:
            yield from leaves(part)
        if not parts:
            yield type(value), field, item


def assert_same(found, wanted):
    for (*place, ours), (*same_place, theirs) in zip(leaves(found), leaves(wanted), strict=True):
        assert place == same_place
        np.testing.assert_array_equal(ours, theirs, str(place))


def version_of(path):
    return struct.unpack_from("<I", path.read_bytes(), 8)[0]


def test_every_field_comes_back(tmp_path):
    model = with_later_operators(every_field())
    assert {type(layer) for layer in model.layers} == set(OPERATORS)
    changed = {field.name for _, field, item in leaves(model) if not np.array_equal(item, field.default)}
    assert changed == {field.name for _, field, _ in leaves(model)}
    save_model(model, path := tmp_path / "m.bvgg")
    assert_same(load_model(path), model)
    assert model_hash(load_model(path)) == model_hash(model) == path.read_bytes()[-32:].hex()


def test_files_stored_in_format_2_still_open_and_agree():
    model, vectors = load_model(STORED / "format-2.bvgg"), load_vectors(STORED / "format-2.vectors")
    assert version_of(STORED / "format-2.bvgg") == 2
    assert_same(model, every_field())
    vectors.check_made_for(model)
    for got, expected in zip(trace(model, vectors.images), vectors.outputs, strict=True):
        assert len(np.unique(expected)) > 1
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("cifar10", "5fafbf2009acb74428dfda430b674e2adbfc1080bb47f6ab684c1026797c89fc"),
        ("cifar10-v2", "5e932d45bbe538c0941ab84e190fc6a8b283a334ac988bf0da7da92a71ad788a"),
        ("mnist", "a9531d2280d32da98c0cba3a2cd2e863acd4a1f075db78863226fa1c17232779"),
        ("plate-finder", "6994f448c39883caad1fff29ed67c8fe06167780e31858d0f483e8723f8133bd"),
        ("plate-finder-v2", "f0d27d813aaa82ca50ace5655ee034cf479cf24b293fee868e1e6e4ffc1dfbc9"),
        ("plates", "07feb14e63cdf35053ad0f4f8389088eefce9230b964d5e20e8c59a88c0de77b"),
        ("svhn", "cad497d660ed53d35edbf15b395eb46ccae5234cdbe48e7bcf40a4d3119729ed"),
    ],
)
def test_a_shipped_model_keeps_its_hash_and_its_bytes(name, digest, tmp_path):
    model = load_model(model_path(name))
    save_model(model, tmp_path / "m.bvgg")
    assert model_hash(model) == digest
    assert (tmp_path / "m.bvgg").read_bytes() == model_path(name).read_bytes()


@pytest.mark.parametrize(
    ("change", "version"),
    [
        (lambda layer: {"padding": (1, 1, 1, 1), "sources": (0,)}, 1),
        (lambda layer: {"weights": 2 * layer.weights}, 2),
        (lambda layer: {"padding": (2, 1, 0, 1)}, 2),
        (lambda layer: {"bottom_code": 1}, 2),
        (lambda layer: {"requantizer": replace(layer.requantizer, tie_parity=np.ones(9, int))}, 2),
        (lambda layer: {"requantizer": replace(layer.requantizer, pivot=np.arange(9), drop=np.arange(9))}, 2),
    ],
)
def test_version_1_is_written_just_when_it_loses_nothing(change, version, tmp_path):
    first, *others = small_model().layers
    model = replace(small_model(), layers=[replace(first, **change(first)), *others])
    save_model(model, path := tmp_path / "m.bvgg")
    assert version_of(path) == version
    assert_same(load_model(path), model if version == 2 else small_model())


def test_a_cut_or_changed_file_is_refused(tmp_path):
    whole, path = (STORED / "format-2.bvgg").read_bytes(), tmp_path / "m.bvgg"
    for place in range(8, len(whole), 131):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(BitvggError, match="truncated or altered"):
                load_model(path)


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("nonsense", [None, -1, [], {"kind": "concat"}], ids=repr)
def test_nonsense_anywhere_under_a_good_checksum_is_refused_or_runs(nonsense, tmp_path):
    whole, path, refused = (STORED / "format-2.bvgg").read_bytes(), tmp_path / "m.bvgg", 0
    end = 16 + struct.unpack_from("<I", whole, 12)[0]
    header = json.loads(whole[16:end])
    chosen = list(places(header["model"], ("model",)))
    for *parents, key in chosen:
        holder = changed = copy.deepcopy(header)
        for parent in parents:
            holder = holder[parent]
        holder[key] = nonsense
        text = json.dumps(changed).encode()
        body = whole[:12] + struct.pack("<I", len(text)) + text + whole[end:-32]
        path.write_bytes(body + hashlib.sha256(body).digest())
        try:
            model = load_model(path)
        except BitvggError:
            refused += 1
            continue
        maps = trace(model, np.zeros((1, *model.input_shape), np.uint8))
        assert [made.shape[1:] for made in maps] == model.shapes[1:], (*parents, key)
        for output in model.results:
            output.values(maps[output.source - 1])
    assert refused > len(chosen) / 2
