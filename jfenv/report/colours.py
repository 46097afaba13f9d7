"""One colour for one thing. The main hues are Okabe and Ito's, which colour-blind readers tell apart."""

DRIVER = "#0072b2"
ADVERSARY = "#d55e00"
ESCAPE = "#009e73"
TRAFFIC = "#8b939c"
OBSTACLE = "#3d434b"
FAILURE = "#c1121f"
REJECTED = "#e69f00"
PASSED = "#c3cad2"
SERIES = (
    DRIVER,
    ADVERSARY,
    ESCAPE,
    "#cc79a7",
    REJECTED,
    "#56b4e9",
    OBSTACLE,
    "#8c6d31",
    TRAFFIC,
    "#6a51a3",
    "#b5b800",
)

INK = "#1c2128"
FAINT_INK = "#59636e"
GRID = "#e6e9ed"
VERGE = "#f1f4ee"
ASPHALT = "#d3d8de"
MARKING = "#ffffff"

_ROLES = {
    "driver": ("the driver under test", DRIVER),
    "adversary": ("adversary", ADVERSARY),
    "obstacle": ("obstacle", OBSTACLE),
}


def kind_of(role: str) -> tuple[str, str]:
    """A vehicle's label and colour."""
    return _ROLES.get(role, ("other traffic", TRAFFIC))
