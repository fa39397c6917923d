"""Paths and URLs, and what may be shown of them."""

import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geodet.errors import InputError
from geodet.hrefs import file_name, from_user, redact, redact_text, resolve

NOISE = st.text(string.punctuation + " aé1", max_size=6)


@given(NOISE, NOISE, NOISE)
def test_no_query_is_shown_whatever_it_holds(name, before, after):
    url = f"https://host/a b.tif?name={name}&sig={before}SECRET{after}"
    assert redact(url) == "https://host/a b.tif"
    assert file_name(url) == "a b.tif"
    assert "SECRET" not in redact_text(f"cannot open '{url}': refused")


@given(NOISE, NOISE, st.sampled_from(["", "?user=a@b&sig=SECRET"]))
def test_no_password_is_shown_whatever_it_holds(before, after, query):
    url = f"https://me:x{before}SECRET{after}@host/a.tif{query}"
    assert "SECRET" not in redact(url)
    assert "SECRET" not in redact_text(f"cannot open {url}")


@pytest.mark.parametrize(
    ("href", "shown"),
    [
        ("https://host/a.tif?name=UTF-8''a.tif&sig=SECRET", "https://host/a.tif"),
        ("https://SECRET@host:8080/a.tif#SECRET", "https://host:8080/a.tif"),
        ("https://host/a.tif;jsessionid=SECRET", "https://host/a.tif"),
        ("https://gateway/https://me:SECRET@host/a.tif", "https://gateway/https://host/a.tif"),
        ("https://me:12/SECRET@host/a.tif", "https://host/a.tif"),
        ("s3://key:SEC/RET@bucket/a.tif", "s3://bucket/a.tif"),
        ("/vsicurl/https://me:SECRET@host/a.tif?sig=SECRET", "/vsicurl/https://host/a.tif"),
        ("https://host:8080/a@2x.tif", "https://host:8080/a@2x.tif"),
        ("http://[::1]:8080/a@2x.tif", "http://[::1]:8080/a@2x.tif"),
        ("s3://bucket/site #1/a?.tif", "s3://bucket/site #1/a?.tif"),
        ("/data/why?/me@home/a.tif", "/data/why?/me@home/a.tif"),
    ],
)
def test_only_credentials_are_taken_out(href, shown):
    assert redact(href) == shown


def test_a_message_without_credentials_is_left_alone():
    message = "http://host:8080/a.tif failed. Is it there? Ask me@example.org"
    assert redact_text(message) == message


def test_links_are_percent_encoded_unless_the_file_is_named_so(tmp_path):
    (tmp_path / "100%20.tif").touch()
    item = str(tmp_path / "item.json")
    assert resolve(item, "day%201/a.tif") == str(tmp_path / "day 1/a.tif")
    assert resolve(item, "100%20.tif") == str(tmp_path / "100%20.tif")
    assert resolve("s3://bucket/a/item.json", "../day%201/a.tif") == "s3://bucket/day 1/a.tif"


def test_a_url_is_taken_as_it_is_pasted():
    assert from_user(" HTTPS://host/A.tif\n") == "https://host/A.tif"
    assert from_user("file:///data/day%201/a.tif") == "/data/day 1/a.tif"


@pytest.mark.parametrize(
    "text",
    [
        "https:/host/a.tif?sig=secret",
        "https:/me:secret@host/a.tif",
        "host.org/a.tif?sv=1&sig=secret/x",
        "me:secret@host.org/a.tif",
        "/vsicurl?url=https%3A%2F%2Fhost%3Fsig%3Dsecret",
    ],
)
def test_a_url_without_its_whole_scheme_is_refused_without_its_credentials(text):
    with pytest.raises(InputError, match="neither a file nor a whole URL") as refusal:
        from_user(text)
    assert "secret" not in str(refusal.value)


def test_a_pattern_is_not_taken_for_such_a_url():
    assert from_user("flight/day?/zone=1/*.tif") == "flight/day?/zone=1/*.tif"
