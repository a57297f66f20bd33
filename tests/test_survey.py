import numpy as np
import pytest

from custom_nets.io.logs import read_survey
from custom_nets.utils.conventions import LithosegError

STATIONS = np.array([[0, 0, 0], [500.5, 12.25, 359.5], [1200.25, 91.5, 131.75]])
ROWS = "0,0,0\n500.5,12.25,359.5\n1200.25,91.5,131.75\n"


def read(tmp_path, text):
    (path := tmp_path / "survey.csv").write_text(text, encoding="utf-8")
    return read_survey(path)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("DEPTH,DEVI,AZIM\n" + ROWS, 1),
        ("\ufeffMeasured Depth (ft),Inclination (°),Azimuth (°)\n" + ROWS, 0.3048),
        ("Well 7,2024,1,2\nDepth datum,KB,25\n\nmd,inc,hazi\nftKB,deg,deg\n,,\n" + ROWS + "End of survey", 0.3048),
        ("MD;Incl.;Azi;\n1.200,25;91,5;131,75;\n500,5;12,25;-0,5;\n0;0;;\n", 1),
        ('MD,DEV,AZ\n0,0,360\n500.5,12.25,359.5\n500.5,12.25,359.5\n600,,\n"1,200.25",91.5,131.75\n', 1),
        ("MD [ft]  INC [deg]  AZI [deg]\n" + ROWS.replace(",", "   "), 0.3048),
        (
            "Well,Depth TVD,Azim Grid,Azim True,INCL,MD_m,Note\n"
            'A,0,0,0,0,0,"tie, in"\nA,499,1,359.5,12.25,500.5,\nA,900,133,131.75,91.5,1200.25,TD\n',
            1,
        ),
        ("MD,inc_rad,azi_rad\n" + "".join(f"{d},{np.radians(i)},{np.radians(a)}\n" for d, i, a in STATIONS), 1),
    ],
)
def test_surveys_as_people_save_them(tmp_path, text, unit):
    survey = read(tmp_path, text)
    np.testing.assert_allclose(
        np.column_stack([survey.depth_m / unit, survey.inclination_deg, survey.azimuth_deg]), STATIONS
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (ROWS, "measured depth"),
        ("TVD,INC,AZI\n" + ROWS, "measured depth"),
        ("MD,DIP,AZI\n" + ROWS, "inclination"),
        ("MD,INC,AZI\n", "no rows"),
        ("MD,AZI,INC\n" + ROWS, "inclination at depth 500.5 is 359.5"),
        ("MD,INC,AZI\n" + ROWS + "1300,90,400", "azimuth at depth 1300 is 400"),
        ("MD,INC,AZI\n" + ROWS + "500.5,13,359.5", "500.5 has two"),
        ("MD,INC,AZI\n" + ROWS + "1300,90", "line 5"),
        ("MD,INC,AZI\n" + ROWS + "1300,90,S45E", "'S45E'"),
        ('MD,INC,AZI\n0,0,0\n"1,300",90,45', "'1,300'"),
        ("MD,INC,AZI\n0,0,\n10,1,-999.25\n20,2,", "azimuth is missing"),
        ("MD (m),INC,AZI\nft,deg,deg\n" + ROWS, "both"),
        ("Well,MD,INC,AZI\nA,10,1,1\nB,20,5,5", "2 wells"),
    ],
)
def test_bad_surveys(tmp_path, text, cause):
    with pytest.raises(LithosegError, match=rf"survey\.csv: [^\n]*{cause}[^\n]*$"):
        read(tmp_path, text)


def test_real_survey(real_data):
    path = next((real_data / "lwd_density").glob("*.csv"))
    survey = read_survey(path)
    np.testing.assert_array_equal(
        [survey.depth_m, survey.inclination_deg, survey.azimuth_deg], np.loadtxt(path, delimiter=",", skiprows=1).T
    )
