"""Materials against NIST's tables, and beams against SpekPy with xraylib."""

import dataclasses
import functools
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import spekpy
import xraylib
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_tomoed.data import substances
from napari_tomoed.data.material import NAMES, Material, material
from napari_tomoed.parameters.options import declared, parse, unparse
from napari_tomoed.simulation.beam import Beam

METALS = {"aluminium": ("Al", 2.699), "titanium": ("Ti", 4.54), "steel": ("Fe1769Mn13.7Si8.9C16.7", 7.85)}
LENGTHS = np.geomspace(1e-3, 500, 80)  # mm


def attenuation(formula, density, energies):
    return np.array([xraylib.CS_Total_CP(formula, energy) for energy in energies]) * density / 10


def line_integrals(signal, exponents):
    return -np.log(np.maximum(np.exp(-exponents) @ signal / signal.sum(), 1e-300))


@functools.cache
def spekpy_tube(anode, kv, angle):
    """Energies, and the photons of each for each mAs and mm² at 1 m."""
    width = 0.02 if kv < 40 else 0.1 if kv < 100 else 0.25  # SpekPy moves each line to the middle of its bin
    energies, per_cm2 = spekpy.Spek(kvp=kv, th=angle, targ=anode, dk=width).get_spectrum(diff=False)
    return energies, per_cm2 / 100


@pytest.mark.parametrize(
    ("name", "per_gram", "density"),  # NIST's cm²/g at 100 keV
    [("Al", 0.1704, 2.699), ("copper", 0.4584, 8.96), ("Water", 0.1707, 1.0), ("PMMA", 0.1641, 1.19)],
)
def test_attenuation_is_per_millimetre(name, per_gram, density):
    assert material(name).attenuation(100) == pytest.approx(per_gram * density / 10, rel=2e-3)
    assert material(name).attenuation(np.full((2, 3), 100)).shape == (2, 3)


@pytest.mark.parametrize(
    "names",
    [
        ("aluminium", "Al", "al", "AL", "Aluminum", " ALUMINIUM "),
        ("aluminium 6061", "6061", "Al 6061", "aluminum-6061"),
        ("Ti-6Al-4V", "ti6al4v", "Ti64"),
        ("caesium iodide", "CsI", "csi", "CSI", "Cesium Iodide", "CsI:Tl"),
        ("gadox", "GOS", "Gd2O2S", "gadolinium oxysulphide"),
        ("polycarbonate", "PC", "pc"),
        ("cobalt", "Co"),
        ("tin", "Sn", "TIN"),
        ("titanium nitride", "TiN"),
        ("californium", "Cf"),
    ],
)
def test_a_material_has_many_names(names):
    assert len({material(name) for name in names}) == 1
    assert material(names[-1]).name == names[0]


def test_every_listed_name_is_its_own_material():
    assert [material(name).name for name in NAMES] == list(NAMES)
    for table in (substances.MIXTURES, substances.POLYMERS, substances.COMPOUNDS):
        for aliases, (density, *_) in table.items():
            names = aliases.split(", ")
            assert {(material(name).name, material(name).density) for name in names} == {(names[0], density)}


def test_compositions_and_densities():
    assert dict(material("Ti-6Al-4V").elements) == pytest.approx({13: 0.06, 22: 0.9, 23: 0.04})
    assert dict(material("CO", 1.2).elements) == pytest.approx({6: 0.4288, 8: 0.5712}, abs=1e-3)
    assert material("Al2O3 3.9") == material("alumina 3.9 g/cm³") == material(material("Al2O3"), 3.9)
    assert material("Al2O3 3.9").density == 3.9
    assert (material("nylon 1.2").density, material("nylon 12").density) == (1.2, 1.01)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: material("CO"), "needs a density.*'Co'"),
        (lambda: material("CSi"), "needs a density"),
        (lambda: material("stainles steel"), "Did you mean 'stainless steel'"),
        (lambda: material(""), "neither"),
        (lambda: material(13), "a name or a formula"),
        (lambda: material("Al 3003"), "no known material"),
        (lambda: material("Al", 2700), "g/cm³"),
        (lambda: material("Al -2"), "positive"),
        (lambda: material("Al 2.7", 2.6), "give one"),
        (lambda: material("Al").attenuation([50, 0]), "keV"),
        (lambda: Material("mine", 1, ((13, 50), (14, 50))), "add up to 1"),
        (lambda: Material("mine", 1, ((120, 1),)), "atomic number"),
    ],
)
def test_bad_materials_are_refused(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()


def test_menus_and_forms_need_no_xraylib():
    script = "import sys, napari_tomoed.simulation.beam; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"xraylib", "spekpy", "torch", "numba"} & set(loaded)


@pytest.mark.parametrize(
    ("anode", "kv", "angle"),
    [
        *(("W", kv, 12) for kv in (20, 72, 80, 150, 225, 450)),
        *(("W", 47.3, 6.5), ("W", 117, 24), ("W", 191, 38), ("Mo", 20, 12), ("Mo", 37, 15)),
    ],
)
@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("caesium_iodide", [0, 0.6])
def test_line_integrals_and_counts_match_spekpy(anode, kv, angle, filtered, caesium_iodide):
    energies, photons = spekpy_tube(anode, kv, angle)
    symbol, density = ("Cu", 8.96) if kv > 60 else ("Al", 2.699)
    if filtered:
        photons = photons * np.exp(-attenuation(symbol, density, energies))
    if caesium_iodide:
        photons = photons * (1 - np.exp(-attenuation("CsI", 4.51, energies) * caesium_iodide))
    filters, scintillator = {symbol: 1} if filtered else None, {"CsI": caesium_iodide} if caesium_iodide else None
    beam = Beam(kv, filters, scintillator, anode=anode, anode_angle=angle)
    spectrum = beam.spectrum

    assert spectrum.photons.sum() == pytest.approx(photons.sum(), rel=0.01)
    assert beam.energy == pytest.approx(np.average(energies, weights=photons * energies), rel=0.005)
    for name, (formula, density) in METALS.items():
        truth = line_integrals(photons * energies, np.outer(LENGTHS, attenuation(formula, density, energies)))
        exponents = np.outer(LENGTHS, material(name).attenuation(spectrum.energies))
        ours = line_integrals(spectrum.photons * spectrum.signals, exponents)
        judged = (truth > 0.02) & (truth < 4)
        np.testing.assert_allclose(ours[judged], truth[judged], rtol=0.005 if filtered else 0.015)


def test_molybdenum_goes_on_smoothly_where_spekpy_stops():
    below, at, above = (Beam(kv, "Al 1", anode="Mo") for kv in (48, 50, 52))
    for measure in (lambda beam: beam.energy, lambda beam: beam.spectrum.photons.sum()):
        assert measure(above) - measure(at) == pytest.approx(measure(at) - measure(below), rel=0.15)
    # Above both K edges, the yield of bremsstrahlung goes about as the atomic number.
    hard = [Beam(300, "Cu 10", anode=anode, anode_angle=45).spectrum.photons.sum() for anode in ("Mo", "W")]
    assert hard[0] / hard[1] == pytest.approx(42 / 74, rel=0.2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    kv=st.floats(20, 450),
    angle=st.floats(5, 45),
    anode=st.sampled_from(["W", "Mo"]),
    filters=st.sampled_from([None, "Al 1"]),
    scintillator=st.sampled_from([None, "GOS 0.1"]),
    names=st.lists(st.sampled_from([*NAMES, "lead", "tungsten"]), min_size=1, max_size=4),
)
def test_a_coarse_spectrum_acts_like_the_full_one(kv, angle, anode, filters, scintillator, names):
    full = Beam(kv, filters, scintillator, anode=anode, anode_angle=angle).spectrum
    coarse = full.coarse(names)
    assert len(coarse.energies) <= 36
    assert full.energies.max() < kv

    rng = np.random.default_rng(1)
    lengths = 10 ** rng.uniform(-4, 3, (500, len(names))) * (rng.random((500, len(names))) < 0.7)
    fine, few = (lengths @ [material(name).attenuation(one.energies) for name in names] for one in (full, coarse))
    truth = line_integrals(full.photons * full.signals, fine)
    judged = truth < 12
    ours = line_integrals(coarse.photons * coarse.signals, few)
    np.testing.assert_allclose(ours[judged], truth[judged], rtol=0.005, atol=1e-12)
    for power in (0, 1, 2):
        expected = np.exp(-fine[judged]) @ (full.photons * full.signals**power)
        np.testing.assert_allclose(np.exp(-few[judged]) @ (coarse.photons * coarse.signals**power), expected, rtol=0.02)


@pytest.mark.parametrize(
    ("text", "sheets"),
    [
        ("Cu 1, Al 0.5", {"Cu": 1, "Al": 0.5}),
        ("1 mm Cu + 500 µm of aluminium", {"Cu": 1, "aluminium": 0.5}),
        ("Cu:1;Al=.5mm", {"Cu": 1, "Al": 0.5}),
        ("0.5 Cu and Cu 0.1 cm", {"Cu": 1.5}),
        ("stainless steel 2", {"stainless steel": 2}),
        ("Al2O3 3.9: 2, 1 mm Al 6061", {"Al2O3 3.9": 2, "Al 6061": 1}),
        ("CsI:Tl 0.6", {"CsI:Tl": 0.6}),
        ("None", {}),
        (" ", {}),
    ],
)
def test_filters_can_be_typed(text, sheets):
    assert Beam(100, text).filters == sheets


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"kv": 19}, "kv must lie between 20 and 450"),
        ({"kv": 451}, "kv must lie"),
        ({"kv": np.nan}, "kv must be finite"),
        ({"anode": "Cu"}, "anode must be"),
        ({"anode_angle": 0.2}, "anode_angle must lie"),
        ({"blur": -1}, "blur"),
        ({"scatter": 2}, "0.02 for 2%"),
        ({"filters": "Cu 0,5"}, "decimal point"),
        ({"filters": "Cu"}, "needs a thickness"),
        ({"filters": "Al 6061"}, "needs a thickness"),
        ({"filters": "Al2O3 3.9 1"}, "unclear"),
        ({"filters": "Cu 1 Al 0.5"}, "unclear"),
        ({"filters": "1 mm"}, "filters"),
        ({"filters": "coper 1"}, "filters.*'copper'"),
        ({"filters": {"Cu": -1}}, "negative"),
        ({"filters": 1.0}, "must map materials"),
        ({"filters": {"Pb": 50}}, "leave no beam"),
        ({"kv": 20, "filters": "Cu 1"}, "leave no beam"),
        ({"scintillator": {"CsI": 0}}, "detects next to nothing"),
    ],
)
def test_bad_beams_are_refused(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        Beam(**{"kv": 100} | arguments)


@pytest.mark.parametrize(
    "beam",
    [
        {"kv": np.float32(80)},
        {"kv": 180, "filters": {"Cu": 1, "Glass, Lead": 0.1}, "scintillator": "CsI 0.6", "blur": 0.7, "scatter": 0.02},
        {"kv": 40, "filters": {material("Al", 2.5): 1, Material("mine", 3, ((13, 0.7), (14, 0.3))): 2}},
        {"kv": 40, "anode": "molybdenum", "anode_angle": 20},
    ],
)
def test_a_beam_is_a_value(beam):
    beam = Beam(**beam)
    copies = (
        eval(repr(beam)),
        Beam(**json.loads(json.dumps(beam.arguments()))),
        pickle.loads(pickle.dumps(beam)),
        dataclasses.replace(beam),
    )
    assert {beam, *copies} == {beam}
    assert beam != dataclasses.replace(beam, filters="Sn 0.01")
    typed = Beam(**{name: parse(one, unparse(getattr(beam, name))) for name, one in declared(Beam).items()})
    assert typed.energy == pytest.approx(beam.energy)
    with pytest.raises(TypeError):
        beam.filters["Cu"] = 2
    with pytest.raises(ValueError, match="read-only"):
        beam.spectrum.photons[0] = 0


def test_a_filter_of_ones_own_material_keeps_its_make_up():
    mine = Material("mine", 3, ((13, 0.7), (29, 0.3)))
    apart = Beam(60, {material("Al", 3): 0.7, material("Cu", 3): 0.3})
    assert Beam(60, {mine: 1}).spectrum.photons == pytest.approx(apart.spectrum.photons, rel=1e-5)


def test_a_beam_describes_itself():
    assert repr(Beam(80)) == "Beam(kv=80.0)"
    assert Beam(180, "Cu 1", "CsI 0.6", scatter=0.02).describe() == (
        "180 kV on tungsten at 12°, filtered by 1 mm of copper, detected by 0.6 mm of caesium iodide, 2% scatter"
    )
