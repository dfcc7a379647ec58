"""The colours of pages and pictures."""

PAPER = "#ffffff"
INK = "#1c2530"
MUTED = "#5b6775"
EDGE = "#b8c0ca"
FAINT = "#e3e7ec"
# In a page, a picture takes these variables of `page.css` instead, so that it follows the light or dark theme.
CSS_VARIABLES = {PAPER: "--paper", INK: "--ink", MUTED: "--muted", EDGE: "--edge", FAINT: "--line"}

GREEN = "#009e73"
AMBER = "#e69f00"
# Colour-blind readers can tell Okabe and Ito's colours apart, so the leading models get them.
OKABE_ITO = ("#0072b2", "#d55e00", GREEN, "#cc79a7", AMBER, "#56b4e9")
MODEL_COLOURS = (*OKABE_ITO, "#8560c4", "#a0734a", "#708090", "#a3a500", "#d42a55", "#128a90")
CLASS_COLOURS = ("#9d7bd8", "#bfa93a", "#2ab7b0", "#ee7a6b", "#6fae48", "#e86fc0", "#5f7fe0", "#b5835a")

# The colour of each model or class, by its name, in the order of a legend.
Legend = dict[str, str]


def model_colours(names: list[str]) -> Legend:
    """Give each model a colour by its place in the list. Among many models, the colours repeat."""
    return {name: MODEL_COLOURS[place % len(MODEL_COLOURS)] for place, name in enumerate(names)}
