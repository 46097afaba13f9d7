"""A counterexample as OpenSCENARIO 1.2 with its OpenDRIVE road, for esmini, CARLA and the like."""

import re
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from jfenv.core.files import read_text, write_text
from jfenv.errors import InputError
from jfenv.formats.counterexample import Counterexample


def export(case: Counterexample, folder: str | Path) -> list[Path]:
    """Write the scenario and its road, in which every vehicle follows its recorded path."""
    if case.trace is None:
        raise InputError(f"{case.file} has no road or vehicles to export: it is of a black box")
    if find_spec("scenariogeneration") is None:
        raise InputError("export needs scenariogeneration: pip install 'jfenv[export]'")
    from jfenv.report.opendrive import opendrive
    from jfenv.report.openscenario import openscenario

    name = re.sub(r"[^A-Za-z0-9]+", "-", f"{case.scenario[:60]} {Path(case.file).stem[:60]}").strip("-")
    description = f"jfenv: in {case.scenario}, the driver {case.mode}"
    documents = {
        Path(folder) / f"{name}.xosc": openscenario(case.trace, description, f"{name}.xodr"),
        Path(folder) / f"{name}.xodr": opendrive(case.trace.network, name),
    }
    texts = {path: _text(element) for path, element in documents.items()}
    for path, text in texts.items():
        if path.exists() and read_text(path) != text:
            raise InputError(f"{path} already holds something else: choose another folder")
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def _text(element: ElementTree.Element) -> str:
    ElementTree.indent(element)
    text = ElementTree.tostring(element, encoding="utf-8", xml_declaration=True).decode()
    return re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text) + "\n"  # XML has no way to write these
