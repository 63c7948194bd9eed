"""Colours that stay apart for readers with any common kind of colour blindness."""

import numpy as np

BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
INK, GREY, PALE, RULE = "#1F2933", "#7B8794", "#BCC4CC", "#E8EBEF"

# Okabe and Ito's six and two of Paul Tol's. Each later one is the farthest from those before it, in the worst of
# normal, protan, deutan and tritan vision.
PALETTE = (
    *(BLUE, ORANGE, GREEN, PINK, SKY, RED, "#332288", "#882255", "#BBDD88", "#880000"),
    *("#FFBBCC", "#9988FF", "#AA9955", "#553377", "#446633", "#885588", "#88CC99", "#66DDFF", "#DDCC55", "#AA4400"),
)
SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down")
BLUES = ("#FFFFFF", "#C6DBEF", "#6BAED6", "#2171B5", "#08306B")
LIGHT_BLUES = BLUES[:3]
BAD_TO_GOOD = ("#5C1D02", "#8C2D04", "#F08C2E", "#C9DCEC", "#3C86BE")

VERDICTS = {
    "robust": "#1D5C73",
    "continuous": SKY,
    "weak": "#F2C14E",
    "not distinct": "#C8553D",
    "holds populations": ORANGE,
    "mixed": "#882255",
    "too little to judge": PALE,
    "no structure": GREY,
    "counts needed": GREY,
}


def palette(count: int) -> np.ndarray:
    return np.resize(np.array(PALETTE, object), count)


def style(number: int) -> dict:
    """The colour and shape of one of a few groups of points."""
    return {"colour": PALETTE[number % len(PALETTE)], "shape": SHAPES[number % len(SHAPES)]}
