"""The materials known by name. Densities are in g/cm³; those of alloys and plastics are typical, as are their make-ups.

Each key lists a material's names, the usual one first.
"""

# In order of atomic number, as far as xraylib's cross sections go.
ELEMENTS = """
    hydrogen helium lithium beryllium boron carbon nitrogen oxygen fluorine neon sodium magnesium aluminium silicon
    phosphorus sulfur chlorine argon potassium calcium scandium titanium vanadium chromium manganese iron cobalt nickel
    copper zinc gallium germanium arsenic selenium bromine krypton rubidium strontium yttrium zirconium niobium
    molybdenum technetium ruthenium rhodium palladium silver cadmium indium tin antimony tellurium iodine xenon caesium
    barium lanthanum cerium praseodymium neodymium promethium samarium europium gadolinium terbium dysprosium holmium
    erbium thulium ytterbium lutetium hafnium tantalum tungsten rhenium osmium iridium platinum gold mercury thallium
    lead bismuth polonium astatine radon francium radium actinium thorium protactinium uranium neptunium plutonium
    americium curium berkelium californium
""".split()  # noqa: SIM905

SPELLINGS = {"aluminum": "aluminium", "cesium": "caesium", "sulph": "sulf", "fiber": "fibre", "gray": "grey"}

# Density, the main constituent, and the others in percent by mass. Constituents are formulas.
MIXTURES: dict[str, tuple[float, str, dict[str, float]]] = {
    "aluminium 6061, Al 6061, 6061, 6061-T6": (2.70, "Al", {"Mg": 1.0, "Si": 0.6, "Fe": 0.35, "Cu": 0.28, "Cr": 0.2}),
    "aluminium 6082, Al 6082, 6082": (2.70, "Al", {"Si": 1.0, "Mg": 0.9, "Mn": 0.7, "Fe": 0.25}),
    "aluminium 5083, Al 5083, 5083": (2.66, "Al", {"Mg": 4.4, "Mn": 0.7, "Fe": 0.2, "Cr": 0.15}),
    "aluminium 2024, Al 2024, 2024": (2.78, "Al", {"Cu": 4.4, "Mg": 1.5, "Mn": 0.6, "Fe": 0.25}),
    "aluminium 7075, Al 7075, 7075, 7075-T6": (2.81, "Al", {"Zn": 5.6, "Mg": 2.5, "Cu": 1.6, "Fe": 0.25, "Cr": 0.23}),
    "AlSi7Mg, A356": (2.68, "Al", {"Si": 7, "Mg": 0.35, "Fe": 0.1}),
    "AlSi10Mg": (2.67, "Al", {"Si": 10, "Mg": 0.35, "Fe": 0.25}),
    "AlSi12": (2.66, "Al", {"Si": 12, "Fe": 0.3}),
    "AlSi9Cu3, A380": (2.75, "Al", {"Si": 9, "Cu": 3, "Fe": 0.8, "Zn": 0.8, "Mg": 0.3}),
    "AZ91, AZ91D": (1.81, "Mg", {"Al": 9, "Zn": 0.7, "Mn": 0.2}),
    "Ti-6Al-4V, Ti64, titanium grade 5, Ti grade 5": (4.43, "Ti", {"Al": 6, "V": 4}),
    "steel, carbon steel, mild steel": (7.85, "Fe", {"Mn": 0.75, "Si": 0.25, "C": 0.2}),
    "stainless steel, stainless, stainless steel 304, steel 304, SS304, 304, 304L": (
        7.93, "Fe", {"Cr": 19, "Ni": 9.25, "Mn": 1, "Si": 0.5},
    ),
    "stainless steel 316, stainless steel 316L, steel 316, steel 316L, SS316, SS316L, 316, 316L": (
        8.0, "Fe", {"Cr": 17, "Ni": 12, "Mo": 2.5, "Mn": 1, "Si": 0.5},
    ),
    "cast iron, grey iron, grey cast iron": (7.2, "Fe", {"C": 3.3, "Si": 2.1, "Mn": 0.6}),
    "ductile iron": (7.1, "Fe", {"C": 3.6, "Si": 2.5, "Mn": 0.3}),
    "Inconel 718, Inconel, IN718": (8.19, "Ni", {"Cr": 19, "Fe": 18.5, "Nb": 5.1, "Mo": 3, "Ti": 0.9, "Al": 0.5}),
    "Inconel 625, IN625": (8.44, "Ni", {"Cr": 21.5, "Mo": 9, "Nb": 3.6, "Fe": 2.5}),
    "cobalt-chrome, cobalt-chromium, CoCr, CoCrMo": (8.3, "Co", {"Cr": 28, "Mo": 6}),
    "nitinol": (6.45, "Ni", {"Ti": 44.2}),
    "brass, CuZn37": (8.44, "Cu", {"Zn": 37}),
    "bronze, CuSn8": (8.8, "Cu", {"Sn": 8}),
    "Zamak": (6.6, "Zn", {"Al": 4}),
    "solder, SAC305": (7.38, "Sn", {"Ag": 3, "Cu": 0.5}),
    "CFRP, carbon fibre": (1.55, "C", {"C21H24O4": 32}),
    "GFRP, fibreglass, glass fibre": (1.9, "C21H24O4", {"SiO2": 36, "CaO": 14, "Al2O3": 9, "B2O3": 6}),
}  # fmt: skip

# Density and the repeating unit.
POLYMERS = {
    "acrylic, PMMA, Perspex, Plexiglas, plexiglass, Lucite, polymethyl methacrylate": (1.19, "C5H8O2"),
    "nylon, polyamide, PA, PA6, PA66, nylon 6, nylon 66": (1.14, "C6H11NO"),
    "nylon 11, PA11": (1.04, "C11H21NO"),
    "nylon 12, PA12": (1.01, "C12H23NO"),
    "ABS": (1.05, "C15H17N"),
    "PLA, polylactic acid": (1.24, "C3H4O2"),
    "PEEK": (1.31, "C19H12O3"),
    "polyethylene, polythene, PE": (0.94, "C2H4"),
    "HDPE": (0.955, "C2H4"),
    "LDPE": (0.92, "C2H4"),
    "polypropylene, PP": (0.90, "C3H6"),
    "polycarbonate, PC": (1.20, "C16H14O3"),
    "polystyrene, PS": (1.06, "C8H8"),
    "PET, Mylar": (1.38, "C10H8O4"),
    "POM, acetal, Delrin": (1.42, "CH2O"),
    "PTFE, Teflon": (2.2, "C2F4"),
    "PVC, polyvinyl chloride": (1.38, "C2H3Cl"),
    "polyimide, Kapton": (1.42, "C22H10N2O5"),
    "epoxy, epoxy resin": (1.2, "C21H24O4"),
    "silicone": (1.1, "C2H6OSi"),
    "rubber": (0.92, "C5H8"),
}

# Density and the formula, which names them too.
COMPOUNDS = {
    "water": (1.0, "H2O"),
    "graphite": (1.7, "C"),
    "diamond": (3.51, "C"),
    "alumina, aluminium oxide, sapphire": (3.97, "Al2O3"),
    "zirconia, zirconium dioxide": (5.68, "ZrO2"),
    "silica, fused silica, fused quartz": (2.2, "SiO2"),
    "silicon carbide": (3.21, "SiC"),
    "silicon nitride": (3.2, "Si3N4"),
    "titanium nitride": (5.22, "TiN"),
    "tungsten carbide": (15.6, "WC"),
    "calcite": (2.71, "CaCO3"),
    "caesium iodide, CsI:Tl, CsI(Tl)": (4.51, "CsI"),
    "sodium iodide, NaI:Tl, NaI(Tl)": (3.667, "NaI"),
    "gadox, GOS, gadolinium oxysulfide": (7.44, "Gd2O2S"),
    "LuAG": (6.73, "Lu3Al5O12"),
    "YAG": (4.56, "Y3Al5O12"),
    "GGG": (7.08, "Gd3Ga5O12"),
    "GAGG": (6.63, "Gd3Al2Ga3O12"),
    "LYSO": (7.1, "Lu1.8Y0.2SiO5"),
    "BGO": (7.13, "Bi4Ge3O12"),
    "cadmium tungstate": (7.9, "CdWO4"),
    "cadmium telluride": (6.2, "CdTe"),
    "CZT, CdZnTe": (5.8, "Cd0.9Zn0.1Te"),
    "gallium arsenide": (5.31, "GaAs"),
}

# Short names for some of NIST's compounds, all of which are also known by NIST's names.
NIST = {
    "glass, soda-lime glass": "Glass, Plate",
    "borosilicate glass, Pyrex": "Glass, Pyrex",
    "lead glass": "Glass, Lead",
    "concrete": "Concrete, Portland",
    "bone, cortical bone": "Bone, Cortical (ICRP)",
    "soft tissue": "Tissue, Soft (ICRP)",
    "air": "Air, Dry (near sea level)",
    "wax, paraffin": "Paraffin Wax",
    "gypsum, plaster": "Gypsum, Plaster of Paris",
}
