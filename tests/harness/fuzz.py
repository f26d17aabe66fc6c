"""Hypothesis strategies that start from valid input, so that they reach beyond the first check."""

import copy
import json

from hypothesis import strategies as st

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=8)
    | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged(draw, valid, dump=json.dumps):
    """Bytes of `valid` with a value or two replaced, and sometimes with a stretch of bytes replaced."""
    value = copy.deepcopy(valid)
    for _ in range(draw(st.integers(1, 2))):
        places = list(_places(value))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        parent[key] = draw(VALUES)
    data = dump(value).encode()
    if draw(st.integers(0, 4)) == 0:
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 20)) :]
    return data
