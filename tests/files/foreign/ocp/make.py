"""Writes the STEP files beside it with OpenCASCADE (`pip install cadquery-ocp-novtk`). Lengths here are in mm."""

import math
from pathlib import Path

from OCP.BRep import BRep_Builder
from OCP.BRepAlgoAPI import BRepAlgoAPI_Cut
from OCP.BRepPrimAPI import BRepPrimAPI_MakeCylinder, BRepPrimAPI_MakeSphere
from OCP.gp import gp_Ax1, gp_Ax2, gp_Dir, gp_Pnt, gp_Trsf, gp_Vec
from OCP.Interface import Interface_Static
from OCP.STEPCAFControl import STEPCAFControl_Writer
from OCP.TCollection import TCollection_ExtendedString
from OCP.TDataStd import TDataStd_Name
from OCP.TDocStd import TDocStd_Document
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS_Compound
from OCP.XCAFDoc import XCAFDoc_DocumentTool


def named(label, name):
    TDataStd_Name.Set_s(label, TCollection_ExtendedString(name))
    return label


def moved(x, y, z, degrees_about_x=0):
    matrix = gp_Trsf()
    matrix.SetRotation(gp_Ax1(gp_Pnt(), gp_Dir(1, 0, 0)), math.radians(degrees_about_x))
    matrix.SetTranslationPart(gp_Vec(x, y, z))
    return TopLoc_Location(matrix)


def ball(radius, x=0):
    return BRepPrimAPI_MakeSphere(gp_Pnt(x, 0, 0), radius).Solid()


def rod(shapes):
    """Along z, from (10, 20, 30)."""
    axis = gp_Ax2(gp_Pnt(10, 20, 30), gp_Dir(0, 0, 1))
    named(shapes.AddShape(BRepPrimAPI_MakeCylinder(axis, 12.7, 50.8).Solid(), False), "rod")


def assembly(shapes):
    """A hollow ball, and a raised and turned group of two pins."""
    pin = named(shapes.AddShape(BRepPrimAPI_MakeCylinder(2, 10).Solid(), False), "pin")
    hollow = named(shapes.AddShape(BRepAlgoAPI_Cut(ball(6), ball(3)).Shape(), False), "float")
    pins, whole = named(shapes.NewShape(), "pins"), named(shapes.NewShape(), "whole")
    shapes.AddComponent(pins, pin, moved(10, 0, 0))
    shapes.AddComponent(pins, pin, moved(20, 0, 1))
    shapes.AddComponent(whole, hollow, moved(0, 0, 0))
    shapes.AddComponent(whole, pins, moved(0, 0, 5, 90))
    shapes.UpdateAssemblies()


def bodies(shapes):
    """One part of two solids, the second inside the first."""
    both, builder = TopoDS_Compound(), BRep_Builder()
    builder.MakeCompound(both)
    builder.Add(both, ball(6))
    builder.Add(both, ball(2, 1))
    named(shapes.AddShape(both, False), "cast")


for build, unit in [(rod, "MM"), (rod, "INCH"), (rod, "M"), (assembly, "INCH"), (bodies, "MM")]:
    document = TDocStd_Document(TCollection_ExtendedString("XCAF"))
    XCAFDoc_DocumentTool.SetLengthUnit_s(document, 0.001)
    build(XCAFDoc_DocumentTool.ShapeTool_s(document.Main()))
    STEPCAFControl_Writer()  # the first one defines the settings
    Interface_Static.SetCVal_s("write.step.unit", unit)
    Interface_Static.SetIVal_s("write.surfacecurve.mode", 0)
    writer = STEPCAFControl_Writer()
    writer.Transfer(document)
    writer.Write(str(Path(__file__).with_name(f"{build.__name__}_{unit.lower()}.step")))
