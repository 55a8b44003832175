"""3MF: a zip of XML models, whose build places objects that are meshes or are made of other objects."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

import numpy as np

from ...data.mesh import Indices
from ...geometry.grid import Floats
from ...parameters import checks
from .bodies import Bodies, mesh_from, placed

_MILLIMETRES = {"micron": 1e-3, "millimeter": 1.0, "centimeter": 10.0, "inch": 25.4, "foot": 304.8, "meter": 1e3}
_OTHER_MODEL = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
_RESOLUTION = "{http://schemas.microsoft.com/3dmanufacturing/slice/2015/07}meshresolution"
_SLICER_SETTINGS = ("metadata/slic3r_pe_model.config", "metadata/model_settings.config")
_SLICER_AIDS = (
    r"NegativeVolume|ParameterModifier|Support(Block|Enforc)er|(negative|modifier)_part|support_(block|enforc)er"
)
_UNREAD = {"beamlattice": "a beam lattice", "booleanshape": "boolean shapes", "displacementmesh": "a displaced mesh"}
_MOST_PLACED = 100_000  # objects, which a few nested lists could multiply without end
_DEEPEST = 50


def read(path: Path) -> Bodies:
    """Each mesh that the build places, in mm. Supports for printing are no part of the solid."""
    with ZipFile(path) as archive:
        package = _Package(archive)
        if package.has_slicer_aids():
            raise ValueError("it is a slicer's project with modifiers or negative volumes: export the part alone")
        start = package.start()
        model = package.xml(start)
        unit = checks.choice("its unit", model.get("unit", "millimeter"), _MILLIMETRES)
        scale = np.diag([_MILLIMETRES[unit]] * 3 + [1])
        items = model.iterfind("{*}build/{*}item")
        found = [each for item in items for each in package.placed(item, start, scale, ())]

    solids = [(name, thing, matrix) for name, thing, matrix in found if thing.get("type", "model") == "model"]
    others = len(found) - len(solids)
    notes = [f"the file's supports and other objects that are no models were left out: {others}"] if others else []
    shapes = {thing: _triangles(thing) for thing in {thing for _, thing, _ in solids}}
    checks.require_memory(200 * sum(len(shapes[thing][1]) for _, thing, _ in solids), "the file's build")
    return [
        (name, mesh_from(*placed(*shapes[thing], matrix), unit, notes))
        for name, thing, matrix in solids
        if len(shapes[thing][1])
    ]


class _Package:
    """The archive's models, each parsed once."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._entries = {_plain(entry.filename): entry for entry in archive.infolist()}
        self._parsed: dict[str, Element] = {}
        self._objects: dict[str, dict[str, Element]] = {}
        self._count = 0

    def start(self) -> str:
        """The name of the model that has the build."""
        for link in self.xml("_rels/.rels"):
            if link.get("Type", "").endswith("/3dmodel"):
                return _plain(link.attrib["Target"])
        raise ValueError("it names no 3D model")

    def has_slicer_aids(self) -> bool:
        """Whether some meshes only steer a slicer. The models store them just like the part."""
        settings = [self.xml(name) for name in _SLICER_SETTINGS if name in self._entries]
        kinds = [tag.get("subtype") or tag.get("value", "") for tree in settings for tag in tree.iter()]
        return any(re.fullmatch(_SLICER_AIDS, kind) for kind in kinds)

    def xml(self, name: str) -> Element:
        if name not in self._parsed:
            checks.require_memory(12 * self._entries[name].file_size, name)
            self._parsed[name] = fromstring(self._archive.read(self._entries[name]))
            things = self._parsed[name].iterfind("{*}resources/{*}object")
            self._objects[name] = {thing.attrib["id"]: thing for thing in things}
        return self._parsed[name]

    def placed(
        self, use: Element, model: str, outer: Floats, names: tuple[str, ...]
    ) -> Iterator[tuple[str, Element, Floats]]:
        """The name, the object and the matrix of each mesh behind an item or a component, within objects of `names`."""
        self._count += 1
        if len(names) > _DEEPEST or self._count > _MOST_PLACED:
            raise ValueError(f"its objects contain themselves, or are placed more than {_MOST_PLACED} times")
        model, number = _plain(use.get(_OTHER_MODEL, model)), use.attrib["objectid"]
        self.xml(model)
        if number not in self._objects[model]:
            raise ValueError(f"it places object {number}, which it does not define")
        thing, matrix = self._objects[model][number], np.eye(4)
        if "transform" in use.attrib:
            matrix[:, :3] = np.reshape(checks.numbers("a transform", use.attrib["transform"].split(), 12), (4, 3))
        names = (thing.get("name", ""), *names)
        components = thing.findall("{*}components/{*}component")
        for component in components:
            yield from self.placed(component, model, matrix @ outer, names)
        if not components:
            yield next(filter(None, names), f"object {number}"), thing, matrix @ outer


def _triangles(thing: Element) -> tuple[Floats, Indices]:
    if thing.get(_RESOLUTION) == "lowres":
        raise ValueError("it holds slices, and only a rough mesh in their place: export it as a plain mesh")
    for tag, what in _UNREAD.items():
        if thing.find(f"{{*}}{tag}") is not None or thing.find(f"{{*}}mesh/{{*}}{tag}") is not None:
            raise ValueError(f"it holds {what}, and only triangles are read: export it as a plain mesh")
    vertices, triangles = (thing.findall(f"{{*}}mesh/{{*}}{tag}/*") for tag in ("vertices", "triangles"))
    xyz = np.array([vertex.attrib[axis] for vertex in vertices for axis in "xyz"], dtype=float)
    faces = np.array([int(triangle.attrib[corner]) for triangle in triangles for corner in ("v1", "v2", "v3")])
    return xyz.reshape(-1, 3), faces.reshape(-1, 3)


def _plain(name: str) -> str:
    return unquote(name).strip("/").lower()
