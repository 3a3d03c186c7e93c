"""The range over which each dense layer's input is rounded in int8, for layers 1 to 4.

Fixed ranges let bias, activation and rounding happen inside the product's kernel. They hold for any audio
because every block starts with a layer norm. `benchmarks/int8_ranges.py` measures them on training clips.
"""

RANGES = {
    "ffn1.in": ((-16.2, 18.9), (-14.8, 19.5), (-13.6, 16.5), (-13.2, 15.4)),
    "ffn1.out": ((-0.3, 18.4), (-0.3, 10.0), (-0.3, 10.6), (-0.3, 10.8)),
    "attention.in": ((-15.1, 15.2), (-9.6, 23.7), (-10.5, 22.0), (-10.1, 24.1)),
    "attention.out": ((-7.2, 6.8), (-2.7, 2.8), (-2.3, 2.3), (-2.5, 2.5)),
    "conv.in": ((-18.2, 13.4), (-9.8, 20.2), (-10.2, 18.9), (-9.9, 21.8)),
    "conv.out": ((-0.3, 16.2), (-0.3, 6.8), (-0.3, 8.1), (-0.3, 7.3)),
    "ffn2.in": ((-16.9, 11.9), (-9.5, 15.4), (-9.7, 16.2), (-9.4, 20.0)),
    "ffn2.out": ((-0.3, 10.7), (-0.3, 7.3), (-0.3, 11.2), (-0.3, 8.9)),
}
