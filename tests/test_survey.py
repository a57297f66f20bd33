import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        ('"Measured\nDepth (ft)",Inc,Azi,Remark\n' + ROWS.replace(",0\n", ',0,"tie\n7,8,9"\n'), 0.3048),
        ("Measured,Inclination,Azimuth,Vertical\nDepth,,,Depth\n(usft),(°),(°),(usft)\n" + ROWS, 0.3048),
        ("MD,INC,AZI,TVD (ft),Northing (m)\n" + ROWS, 0.3048),
        ("MD,INC,AZI,DLS (°/100ft)\n" + ROWS, 0.3048),
        ("All depths are in feet\nTie-in MD: 0,Inc: 0,Azi: 0\nMD,INC,AZI\n" + ROWS, 0.3048),
        ("HoleID,At (m),Dip,Azimuth\nD1,0,-90,0\nD1,500.5,-77.75,359.5\nD1,1200.25,1.5,131.75\n", 1),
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
        ("MD,DIP,AZI\n" + ROWS, "dips are positive.*inclination"),
        ("MD,SLANT,AZI\n" + ROWS, "inclination"),
        ("MD,INC,AZI\n0,0,0\n500,5,12,25,359,5\n", "line 3 has 6 values"),
        ("MD,INC,AZI\nTie-in,0,0\n" + ROWS, "'Tie-in'"),
        ('MD,INC,AZI,Note\n0,0,0,"open\n10,1,1,\n20,2,2,\n', "line 2 opens a quotation"),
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


@given(
    separator=st.sampled_from([",", ", ", ";", "\t"]),
    header_lines=st.sampled_from([0, 3, 300]),
    remarks=st.lists(st.sampled_from(["", "Casing shoe", '9 5/8" casing, cemented', "7"]), min_size=3, max_size=3),
    between=st.sampled_from(["", "Sidetrack starts here", ",,,", "Run 2, 12.25 in"]),
    encoding=st.sampled_from(["utf-8", "cp1252"]),
    sign=st.sampled_from(["", "°"]),
)
def test_only_three_columns_of_a_vendors_survey_matter(
    tmp_path_factory, separator, header_lines, remarks, between, encoding, sign
):
    lines = [f"Depth reference {n}\t: 12° 34' N, , 1.5 deg" for n in range(header_lines)]
    lines += [separator.join(["Measured Depth", "Incl.", "Azim.", "North", "Dogleg"])]
    lines += [separator.join(["ft", "°", "°", "m", "°/100ft"])]
    for (depth, inclination, azimuth), remark in zip(STATIONS, remarks, strict=True):
        cells = [f"{depth:8.2f}", f"{inclination}{sign}", f"{azimuth}{sign}", "6100200.25N", "0.60", remark]
        lines += [separator.join(cells), between]
    path = tmp_path_factory.getbasetemp() / "vendor.csv"
    path.write_bytes("\r\n".join([*lines, "The well ends at 1200.25ft., towards 131°."]).encode(encoding))
    survey = read_survey(path)
    np.testing.assert_allclose([survey.depth_m / 0.3048, survey.inclination_deg, survey.azimuth_deg], STATIONS.T)


@pytest.mark.parametrize("name", ["Dip", "Inclination"])
def test_a_mining_surveys_negative_angles_are_from_the_horizontal(tmp_path, name):
    survey = read(tmp_path, f"BHID,Depth,Azimuth,{name}\nD1,0,45,-60\nD1,50,46,-58.5\n")
    assert survey.inclination_deg.tolist() == [30, 31.5] and "horizontal" in survey.notes[0]


def test_real_survey(real_data):
    path = next((real_data / "lwd_density").glob("*.csv"))
    survey = read_survey(path)
    np.testing.assert_array_equal(
        [survey.depth_m, survey.inclination_deg, survey.azimuth_deg], np.loadtxt(path, delimiter=",", skiprows=1).T
    )
