import pytest

from geodet.classes import Classes
from geodet.errors import InputError
from geodet.event.schemes import read_scheme, scheme_named

OURS = Classes.of(["undamaged", "damaged", "destroyed", "not_detected"])
XBD = Classes.of(["no-damage", "minor-damage", "major-damage", "destroyed"])


@pytest.mark.parametrize(
    ("name", "classes", "terms"),
    [
        ("FEMA", OURS, ["None seen", "Minor or Major", "Destroyed"]),
        ("Copernicus EMS", OURS, ["No visible damage", "Damaged", "Destroyed"]),
        ("unosat", OURS, ["No visible damage", "Moderate or Severe", "Destroyed"]),
        ("fema", XBD, ["None seen", "Minor", "Major", "Destroyed"]),
    ],
)
def test_agencies_terms_follow_severity(name, classes, terms):
    assert list(scheme_named(name).terms(classes).values()) == terms


def test_classes_with_no_order_get_no_agencys_term():
    with pytest.raises(InputError, match="no term for tiled"):
        scheme_named("fema").terms(Classes.of(["tiled", "destroyed"]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("own.csv", "class,term\nundamaged,no\ndamaged,léger\ndestroyed,total\n"),
        ("own.csv", "\ufeffTerm;Class\r\nno;Undamaged\r\n léger ;DAMAGED\r\ntotal;destroyed\r\n;\r\n"),
        ("own.txt", "undamaged\tno\ndamaged\tléger\ndestroyed\ttotal"),
        ("own.json", '{"undamaged": "no", "damaged": "léger", "destroyed": "total"}'),
        ("own.yaml", "undamaged: no\ndamaged: léger\ndestroyed: total"),
    ],
)
def test_a_users_table_is_read_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    scheme = read_scheme(str(tmp_path / name))
    assert (scheme.column, list(scheme.terms(OURS).values())) == ("own_indicative", ["no", "léger", "total"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no table"),
        (b"damaged,a\ndestroyed,b", "no term for undamaged"),
        (b"damaged,a\nDamaged,b", "two terms"),
        ("damaged,léger".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(tmp_path, content, cause):
    (tmp_path / "own.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_scheme(str(tmp_path / "own.csv")).terms(OURS)
