"""Converts small Keras networks into a folder, by the manual's recipe. It needs TensorFlow."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L

MANUAL = Path(__file__).parents[2] / "docs" / "litert.md"
PICTURE, SIGNAL = (13, 14, 3), (50, 4)


def chain(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


def conv(channels=6, size=3, **options):
    kind = options.pop("kind", L.Conv2D)
    return kind(channels, size, **{"padding": "same", "bias_initializer": "random_normal", **options})


def conv1d(channels=6, size=3, **options):
    return conv(channels, size, kind=L.Conv1D, **options)


def scores(*layers):
    return chain(*layers, L.Flatten(), L.Dense(4, activation="softmax"))


def residual(x):
    x = conv(activation="relu")(x)
    branch = chain(conv(use_bias=False), L.BatchNormalization(), L.ReLU(), conv())(x)
    return scores(L.ReLU(), L.AveragePooling2D(3, 2, "same"))(x + branch)


def squeeze_and_excite(x):
    x = conv(8, activation="swish")(x)
    gate = chain(L.GlobalAveragePooling2D(), L.Dense(3, "relu"), L.Dense(8, "sigmoid"), L.Reshape((1, 1, 8)))
    return scores(L.GlobalAveragePooling2D())(L.Multiply()([x, gate(x)]))


def mobilenet_v3(x):
    x = chain(conv(8, strides=2, activation="hard_swish"), L.DepthwiseConv2D(5, padding="same"), L.ReLU(6))(x)
    gate = chain(L.GlobalAveragePooling2D(keepdims=True), conv(8, 1, activation="hard_sigmoid"))
    return scores(conv(4, 1), L.Dropout(0.2))(x * gate(x))


def unet(x):
    x = chain(L.ZeroPadding2D(((1, 0), (0, 0))), conv(activation="relu"))(x)
    low = chain(L.MaxPooling2D(), conv(activation="relu"), L.UpSampling2D())(x)
    return conv(2, 1)(L.Concatenate()([x, low]))


def tcn(x):
    x = conv1d(size=1)(x)
    for gap in (1, 2, 8, 16, 32):
        x = x + conv1d(padding="causal", dilation_rate=gap, activation="relu")(x)
    return L.Dense(3)(x[:, -1])


def wavenet(x):
    signal, gate = (
        conv1d(size=2, padding="causal", dilation_rate=4, activation=a) for a in ("tanh", "sigmoid")
    )
    return conv1d(2, 1)(signal(x) * gate(x))


def merges(x):
    a, b = conv()(x), conv()(x)
    parts = [merge()([a, b]) for merge in (L.Maximum, L.Minimum, L.Average, L.Subtract)]
    return conv(2, 1)(L.Concatenate()(parts))


def two_heads(x):
    x = chain(conv(activation="relu"), L.GlobalAveragePooling2D())(x)
    return [L.Dense(3, "softmax")(x), L.Dense(4)(x)]


NETWORKS = {
    "plain": (PICTURE, scores(L.Rescaling(2, -1), conv(activation="relu"), L.MaxPooling2D())),
    "perceptron": (
        (20,),
        chain(L.Normalization(mean=0.5, variance=2), L.Dense(9, "tanh"), L.Dense(1, "sigmoid")),
    ),
    "residual": (PICTURE, residual),
    "separable": (PICTURE, scores(conv(kind=L.SeparableConv2D, depth_multiplier=2), conv(groups=2))),
    "dilated": (
        PICTURE,
        scores(
            conv(dilation_rate=2, activation="relu"),
            conv(dilation_rate=(3, 2), padding="valid"),
            L.DepthwiseConv2D(3, padding="same", dilation_rate=2),
            L.BatchNormalization(),
        ),
    ),
    "atrous": ((24, 24, 3), chain(conv(4), conv(2, dilation_rate=18))),
    "causal": (SIGNAL, scores(conv1d(padding="causal", dilation_rate=4, activation="relu"))),
    "tcn": (SIGNAL, tcn),
    "wavenet": (SIGNAL, wavenet),
    "separable-1d": (SIGNAL, scores(conv(kind=L.SeparableConv1D, dilation_rate=2), L.AveragePooling1D(3))),
    "unet": (PICTURE, unet),
    "bilinear": (PICTURE, chain(conv(), L.UpSampling2D(interpolation="bilinear"), L.UpSampling2D((1, 3)))),
    "upsampling-1d": (SIGNAL, chain(conv1d(), L.MaxPooling1D(5), L.UpSampling1D(3), conv1d(2))),
    "global-max": (PICTURE, scores(conv(activation="relu"), L.GlobalMaxPooling2D())),
    "global-max-1d": (SIGNAL, scores(conv1d(size=9, strides=2), L.GlobalMaxPooling1D())),
    "each-step": (SIGNAL, scores(L.Dense(7, "relu"), conv1d(), L.Dense(3), L.GlobalAveragePooling1D())),
    "time-distributed": ((6, 4), chain(L.TimeDistributed(L.Dense(5, "relu")), L.Dense(2))),
    "each-pixel": (PICTURE, chain(conv(), L.Dense(5, "relu"), L.Dense(2))),
    "transposed": (
        PICTURE,
        chain(conv(strides=2), conv(2, kind=L.Conv2DTranspose, strides=2, activation="relu")),
    ),
    "transposed-1d": (SIGNAL, chain(conv1d(strides=2), conv(2, 7, kind=L.Conv1DTranspose, strides=2))),
    "decoder": ((8,), chain(L.Dense(48, "relu"), L.Reshape((4, 4, 3)), conv(1, 4, kind=L.Conv2DTranspose))),
    "squeeze-and-excite": (PICTURE, squeeze_and_excite),
    "mobilenet-v3": (PICTURE, mobilenet_v3),
    "prelu": (PICTURE, scores(conv(), L.PReLU("random_normal", shared_axes=[1, 2]), conv(), L.LeakyReLU())),
    "curves": ((20,), chain(L.Dense(9, "gelu"), L.Dense(9), L.PReLU("random_normal"), L.Dense(4, "swish"))),
    "cropping": (PICTURE, scores(conv(), L.Cropping2D(((1, 2), (3, 0))), conv(), L.Permute((3, 1, 2)))),
    "cropping-1d": (SIGNAL, chain(L.ZeroPadding1D(2), conv1d(), L.Cropping1D((3, 1)), conv1d(2))),
    "spectrogram": ((120,), scores(L.Reshape((12, 10, 1)), conv(size=(5, 4), strides=2), L.Reshape((6, 30)))),
    "repeat": ((8,), chain(L.Dense(5), L.RepeatVector(6), conv1d(2))),
    "merges": (PICTURE, merges),
    "two-heads": (PICTURE, two_heads),
}


def main(folder):
    recipe = re.search(r"```python\n(converter.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    keras.utils.set_random_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (shape, apply) in NETWORKS.items():
        given, samples = keras.Input(shape), np.random.default_rng(0).random((16, *shape), np.float32)
        names = {"tf": tf, "network": keras.Model(given, apply(given)), "samples": samples}
        exec(recipe, names)
        (folder / f"{name}.tflite").write_bytes(names["converter"].convert())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
