"""Adding changes up to a squash."""

from hypothesis import given
from hypothesis import strategies as st

from panelkit.git.squashes import ChangeIndex
from panelkit.model.change import Entry, Side


def change(**files):
    """From `path=(old, new)`."""
    return [Entry(path.encode(), Side("100644", old), Side("100644", new)) for path, (old, new) in files.items()]


def parts(target, ignored=(), unusable=(), **changes):
    return sorted(ChangeIndex(changes).add_up_to(target, ignored, lambda name: name not in unusable))


def test_changes_add_up_only_where_each_starts_at_what_another_left():
    one, two, gap = change(a="01"), change(a="12", b="01"), change(a="92", b="01")
    assert parts(change(a="02", b="01"), one=one, two=two, gap=gap) == ["one", "two"]
    assert parts(change(a="02", b="01"), one=one, gap=gap) == []
    assert parts(change(a="02", b="01"), unusable=["one"], one=one, two=two) == []


def test_a_squash_with_more_or_with_less_than_its_parts_is_no_sum_of_them():
    changes = {"one": change(a="01"), "two": change(a="12", b="01")}
    assert parts(change(a="02", b="01", c="01"), **changes) == []
    assert parts(change(a="02"), **changes) == []
    assert parts(change(a="02"), ignored=[b"b"], **changes) == ["one", "two"]


def test_a_file_that_one_part_changes_and_another_changes_back():
    assert parts(change(a="01"), one=change(a="01", b="01"), two=change(b="10")) == ["one", "two"]


@given(st.lists(st.sets(st.sampled_from("abcd"), min_size=1), min_size=1, max_size=12), st.data())
def test_any_series_of_pushes_adds_up_and_no_series_with_a_gap_does(pushes, data):
    versions, changes = dict.fromkeys("abcd", "start"), {}
    for number, paths in enumerate(pushes):
        changes[f"p{number}"] = change(**{path: (versions[path], str(number)) for path in paths})
        versions |= dict.fromkeys(paths, str(number))
    target = change(**{path: ("start", last) for path, last in versions.items() if last != "start"})
    assert parts(target, **changes) == sorted(changes)
    assert parts(target, unusable=[data.draw(st.sampled_from(sorted(changes)))], **changes) == []
