import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.core.selector import Selector
from streamod.core.series import Series

SERIES = Series("cpu_usage", {"host": "web-12", "k8s.pod": 'a"b,c}'})


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("cpu", False),
        ("cpu_.*|memory", True),
        ("cpu_[a-z]{5}", True),
        ('{host="web-1"}', False),
        (r'cpu_usage{ host =~ "web-\d+", }', True),
        (r'{host=~"web-\\d{2}"}', True),
        ('{host=~"[[:alpha:]]+[[:punct:]][[:digit:]x]+"}', True),
        ('{host=~"[^[:digit:]]+"}', False),
        ("{host!='db', zone=''}", True),
        ('{host!~"web.*"}', False),
        ('{__name__=~"cpu.*"}', True),
        (r'{"k8s.pod"="a\"b,c}"}', True),
    ],
)
def test_matching(text, matches):
    assert Selector(text).matches(SERIES) is matches


@pytest.mark.parametrize("text", ["cpu{host=web}", 'cpu{host="a"', "*cpu", '{host=~"("}', '{a="1" b="2"}'])
def test_mistakes_are_refused(text):
    with pytest.raises(ValueError, match=r"cannot read|does not end|not a regular"):
        Selector(text)


@given(
    st.dictionaries(
        st.from_regex(r"[a-z]{1,5}", fullmatch=True), st.text(st.characters(min_codepoint=32, codec="utf-8"))
    )
)
def test_a_series_as_it_is_shown_selects_itself(labels):
    series = Series("cpu", labels)
    assert Selector(str(series)).matches(series)
    assert Series.from_key(series.key()) == series


def test_a_class_that_would_be_misread_is_refused():
    with pytest.raises(ValueError, match=r"unknown class '\^digit'"):
        Selector('{host=~"[[:^digit:]]+"}')


@pytest.mark.parametrize(("asked", "given"), [("mu\u0308", "m\u00fc"), ("m\u00fc", "mu\u0308")])
def test_an_accent_matches_however_it_is_composed(asked, given):
    assert Selector(f'{asked}{{host="{asked}"}}').matches(Series(given, {"host": given}))
