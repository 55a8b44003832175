"""Lists of angles are read right, or refused with the line and the cause."""

import numpy as np
import pytest
from damage import assert_survives_damage

import napari_tomoed as ted

RADIANS = f"0\n{np.pi / 8}\n{-np.pi / 4}\n"


@pytest.mark.parametrize(
    "text",
    [
        "0\n22.5\n-45\n",
        "0, 22.5, -45",
        "0 22.5 -45",
        "[0, 22.5, -45]\n",
        "\ufeffMy scan\r\n\r\nNr;Angle (°)\r\n1;0\r\n2;22,5\r\n;\r\n3;-45\r\n",
        "angle\n0\n22,5\n-45\n",
        "angles\n0 22.5 -45\n",
        '"view","ANGLE","time"\n1,"0",4.1\n2,"22,5",5.2\n3,"-45",6.3\n',
        "1\t0\n2\t22.5°\n3\t−45\n",
        "angle\n0\n22.5\n−45\n",
        "angle\n0\n22.5\n–45\n",
        "0°\n22.5°\n-45°\n",
        "0 deg\n22.5 deg  # checked\n-45 deg\n",
        "０\n22.5\n-45\n",
        "Scan 12\n0\n22.5\n-45\n",
        "Tilt series of the valve\nOperator: A. Smith\n0\n22.5\n-45\n",
        "Radiograph angles\n0\n22.5\n-45\n",
        "Radiograph\n0\n22.5\n-45\n",
        "Radiograph,Angle,Radius\n1,0,5\n2,22.5,5\n3,-45,5\n",
        "angle,temperature (°C)\n0,20.5\n22.5,20.6\n-45,20.7\n",
        "view  angle (deg)  time\n-----\n1  0  7\n2  22.5  8\n3  -45  9\n",
        "# time angle\n7 0\n8 22.5\n9 -45\n",
        "# angle list\n1 0\n2 22.5\n3 -45\n",
        "Rotation angles, scan 5\n0,0\n22,5\n-45,0\n",
        ",angle\n0,0\n1,22.5\n2,-45\n",
        "#,angle,time\n1,0,7\n2,22.5,8\n3,-45,9\n",
        "file,angle\nimg9.tif,0\nimg10.tif,22.5\nimg11.tif,-45\n",
        "file,angle\nmy img 1.tif,0\nmy img 2.tif,22.5\nmy img 3.tif,-45\n",
        "name;angle\nfront;0\nleft;22,5\nright;-45\n",
        "img1.tif 0\nimg2.tif 22,5\nimg3.tif -45\n",
        "# converted from radians\nangle_deg\n0\n22.5\n-45\n",
        f"theta_rad\n{RADIANS}",
        f"thetaRad\n{RADIANS}",
        f"angle [rad]\n{RADIANS}",
        f"angle\n(rad)\n{RADIANS}",
        f"# angles in radians\n{RADIANS}",
        f"All values are in radians\nangle\n{RADIANS}",
        RADIANS.replace("\n", " rad\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_angle_lists(tmp_path, text, encoding):
    (tmp_path / "angles.csv").write_bytes(text.removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding))
    assert ted.read_angles(tmp_path / "angles.csv") == pytest.approx([0, 22.5, -45])


def test_a_first_angle_keeps_the_dash_that_windows_wrote(tmp_path):
    (tmp_path / "angles.txt").write_bytes("angle (°)\n–10\n0\n10\n".encode("cp1252"))
    assert ted.read_angles(tmp_path / "angles.txt").tolist() == [-10, 0, 10]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,25\n3,75", "decimal comma"),
        ("4;5\n7;9", "2 columns"),
        ("0\n10\n2O\n30", "line 3"),
        ("0\n1e999", "line 2"),
        ("none", "no line"),
        ("view,angle\n1,\n2,", "line 2"),
        ("Proj\tAngle\n1:\t\n2:\t", "line 2"),
        ("view\n1\n2", "0 columns"),
        ("n,angle\n#REF!,0\n2,9", "line 2"),
        ("angle\nn/a\n10\n20", "line 2"),
        ("angle\n#DIV/0!\n10\n20", "line 2"),
        ("angle (deg)\nsee the log\n10\n20", "line 2"),
        ('angle\n""\n10\n20', "line 2"),
        ("NaN\n10\n20", "line 1"),
        ("O.5\n10\n20", "line 1"),
        ("about 0.5\n10\n20", "line 1"),
        ("file,angle\na1.tif,?\na2.tif,10", "line 2"),
        ("view,angle\n1,0\n2,22,5", "line 3"),
        ("view angle time\n1 0 7\n2 8", "line 3"),
        ("view,angle\n1,10\n2,20\nTotal,30", "line 4"),
        ("file,angle\nimg1.tif,0\nimg10.tif,90\nimg2.tif,10", "order"),
        ("# degrees, not radians\n0\n1\n2", "degrees or radians"),
        ("# radians\n0\n90\n180", "degrees or radians"),
        ("# in mrad\n0\n90", "degrees or radians"),
        ("angle (mrad)\n0\n90", "degrees or radians"),
    ],
)
def test_ambiguous_angle_lists(tmp_path, text, cause):
    (tmp_path / "angles.csv").write_text(text)
    with pytest.raises(ValueError, match=f"angles.csv.*{cause}"):
        ted.read_angles(tmp_path / "angles.csv")


@pytest.mark.parametrize(
    "text", ["# rad\n0\n0.5\n1\n", "view;angle\n1;0,5\n2;10\n", 'file,angle\na1.tif,"0"\na2.tif,9\n', "0, 10, 20"]
)
def test_damaged_angle_lists(tmp_path, text):
    (tmp_path / "angles.csv").write_text(text)
    assert_survives_damage(tmp_path / "angles.csv", ted.read_angles, rounds=80)
