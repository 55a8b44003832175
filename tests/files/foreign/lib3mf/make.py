"""Writes the 3MF files beside it with the consortium's library (`pip install lib3mf`)."""

import itertools
from pathlib import Path

import lib3mf

QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
wrapper = lib3mf.get_wrapper()


def box(model, name, *sides):
    """From the origin to `sides`."""
    corners = [lib3mf.Position(corner) for corner in itertools.product(*((0, side) for side in sides))]
    triangles = [lib3mf.Triangle(three) for a, b, c, d in QUADS for three in ((a, b, c), (a, c, d))]
    thing = model.AddMeshObject()
    thing.SetName(name)
    thing.SetGeometry(corners, triangles)
    return thing


def matrix(x=(1, 0, 0), y=(0, 1, 0), z=(0, 0, 1), shift=(0, 0, 0)):
    """From where it takes each axis."""
    return lib3mf.Transform((x, y, z, shift))


for name, unit in [("mm", lib3mf.ModelUnit.MilliMeter), ("inch", lib3mf.ModelUnit.Inch)]:
    model = wrapper.CreateModel()
    model.SetUnit(unit)
    plate, peg, prop = box(model, "plate", 4, 3, 1), box(model, "peg", 2, 1, 0.5), box(model, "prop", 9, 9, 9)
    peg.SetPackagePart(model.FindOrCreatePackagePart("/3D/peg.model"))
    prop.SetType(lib3mf.ObjectType.SolidSupport)
    pegs = model.AddComponentsObject()
    pegs.AddComponent(peg, matrix(shift=(1, 0, 0)))
    pegs.AddComponent(peg, matrix(x=(-1, 0, 0), shift=(3, 2, 0)))
    model.AddBuildItem(plate, matrix())
    model.AddBuildItem(pegs, matrix(x=(0, 1, 0), y=(-1, 0, 0), shift=(4, 0, 1)))
    model.AddBuildItem(prop, matrix())
    model.QueryWriter("3mf").WriteToFile(str(Path(__file__).with_name(f"pegs_{name}.3mf")))
