"""What every engine takes. The compiler refuses the rest, and importers fit their numbers to it."""

MAX_LAYERS = 255
MAX_SIDE = 640
# The length of a map of one row.
MAX_SIGNAL = 2**16
MAX_CHANNELS = 2048
MAX_DENSE_INPUTS = 32768
MAX_KERNEL = 32
MAX_STRIDE = 32
MAX_POOL_SIDE = 256
MAX_UPSAMPLING = 1024
# Of the sets of a layer's pixels that are computed alike. Each takes instructions and tiles of its own.
MAX_PATTERNS = 2**14
# Of all the maps of one image, and of the weights, as they are stored in DDR.
MAX_MAP_BYTES = 256 * 2**20
MAX_CONSTANT_BYTES = 480 * 2**20

# Each of these is a signed number of so many bits. Importers fit an addition's factors to the first.
FACTOR_BITS = 18
ACCUMULATOR_BITS = 32
SUM_BITS = 25
MULTIPLIER_BITS = 35
ADDEND_BITS = 60

# A requantizer is scaled up to the next of these shifts, and the limits below hold there. Scores take 24.
SHIFTS = tuple(range(24, 49, 4))
MULTIPLIERS = range(-(2 ** (MULTIPLIER_BITS - 1)), 2 ** (MULTIPLIER_BITS - 1))
# The product takes at most as many bits, so their sum stays inside the adder.
ADDENDS = range(-(2 ** (ADDEND_BITS - 2)), 2 ** (ADDEND_BITS - 2))
DROPS = range(0, 2**35, 2**27)
