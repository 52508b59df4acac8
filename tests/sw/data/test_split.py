import numpy as np

from bitvgg.data import Split

SORTED = Split(np.arange(30, dtype=np.uint8).reshape(-1, 1, 1, 1), np.repeat([0, 1], [20, 10]), ("a", "b"))


def test_hold_out_takes_the_end_of_each_class():
    kept, held = SORTED.hold_out(0.2)
    assert held.images.ravel().tolist() == [16, 17, 18, 19, 28, 29]
    assert kept.images.ravel().tolist() == [*range(16), *range(20, 28)]
    assert len(SORTED.hold_out(0)[1]) == 0


def test_a_subset_keeps_the_classes_in_proportion():
    assert SORTED.subset(6).images.ravel().tolist() == [0, 1, 2, 3, 20, 21]
    assert len(SORTED.subset(100)) == 30
