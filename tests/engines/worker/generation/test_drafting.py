"""Drafts from the n-grams of a sequence."""

from engines.worker.generation.drafting import NgramDrafter

TEXT = list(range(100, 160))


def draft_after(answer, cost=0.1):
    drafter = NgramDrafter()
    keys = [*TEXT, 1]
    for token in answer:
        keys.append(token)
        drafter.observe(keys)
    return drafter.draft(keys, cost, limit=100)


def test_a_copy_is_drafted_further_the_cheaper_a_token_is():
    cheap, dear = (draft_after(TEXT[:20], cost) for cost in (0.03, 0.5))
    assert cheap == tuple(TEXT[20 : 20 + len(cheap)])
    assert len(cheap) > len(dear) > 0


def test_a_copy_is_taken_up_again_one_token_after_an_edit():
    assert draft_after([*TEXT[:20], 7, TEXT[22]])[:3] == tuple(TEXT[23:26])


def test_a_chance_match_is_not_worth_a_draft():
    assert draft_after([7, 8, TEXT[22]], cost=0.3) == ()
