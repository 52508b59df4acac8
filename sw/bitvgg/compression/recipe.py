"""How a narrowed network is fine-tuned."""

from __future__ import annotations

from bitvgg_golden import Model

from ..training.recipe import Dropout, Recipe, Training

# MLPerf Tiny's ResNet-8 then takes under an hour on one core.
EPOCHS = 40


def fine_tuning_recipe(model: Model) -> Recipe:
    """A narrowed network has little to spare, so only a few of the last layer's inputs are dropped."""
    hidden = sum(bool(layer.weight_count) for layer in model.layers) - 1
    return Recipe().model_copy(
        update={
            "dropout": Dropout(first_layer=hidden or None, keep=0.95, dense_keep=0.95),
            "training": Training(epochs=EPOCHS, weight_rate=0.03, label_smoothing=0),
        }
    )
