"""Which drafts the server keeps, without a browser."""

from pages.ui.drafts import Draft, Drafts
from pages.ui.history import Change, History


def draft(edit=""):
    made = Draft("", History(""))
    made.history.record(Change(edit))
    return made


def is_kept(drafts, browser_id):
    return drafts.use(browser_id, draft()).holds_work


def test_visitors_who_only_look_push_out_no_work():
    drafts = Drafts(max_drafts=2)
    drafts.use("mine", draft("work"))
    for visitor in "abc":
        assert not is_kept(drafts, visitor)
    assert is_kept(drafts, "mine")


def test_past_the_size_the_draft_unused_for_longest_goes():
    drafts = Drafts(max_chars=10)
    for visitor in "abac":
        drafts.use(visitor, draft("work"))
    assert [is_kept(drafts, visitor) for visitor in "abc"] == [True, False, True]


def test_a_draft_goes_after_a_week_unused():
    days = iter([0, 6, 12, 20])
    drafts = Drafts(clock=lambda: next(days) * 86400)
    drafts.use("mine", draft("work"))
    assert [is_kept(drafts, "mine") for _ in range(3)] == [True, True, False]
