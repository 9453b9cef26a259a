"""What the votes add up to: win rates, thumbs, comments, and pairs to train on."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from demos.feedback.records import Vote

Z = 1.959964  # standard deviations that hold 95% of a normal distribution
COMMENTS = 100  # the newest, which are shown


class Table(BaseModel):
    title: str
    rows: list[list[str]]  # the first holds the headings


class Results(BaseModel):
    """As the page and the command show them."""

    summary: str
    tables: list[Table]


def results_of(votes: Sequence[Vote], unreadable: int) -> Results:
    """`votes` are all that were ever cast, oldest first."""
    counted = counted_votes(votes)
    summary = f"Votes: {len(counted):,}. Browsers that cast them: {len({vote.voter for vote in counted}):,}."
    if unreadable:
        summary += f" Lines that could not be read, and are left out: {unreadable:,}."
    tables = [_win_rates(counted, votes), _thumbs(counted), _comments(votes)]
    return Results(summary=summary, tables=[table for table in tables if table.rows[1:]])


def training_pairs(votes: Sequence[Vote]) -> list[str]:
    """Lines of TRL's conversational preference format, for each win between two texts that were kept and differ."""
    lines = []
    for vote in counted_votes(votes):
        texts = [answer.content for answer in vote.ranked]
        if vote.messages and len(set(texts)) == 2:
            chosen, rejected = ([{"role": "assistant", "content": text}] for text in texts)
            prompt = [message.model_dump() for message in vote.messages]
            lines.append(json.dumps({"prompt": prompt, "chosen": chosen, "rejected": rejected}) + "\n")
    return lines


def counted_votes(votes: Sequence[Vote]) -> list[Vote]:
    """A visitor who asks again and gets the same answers still has one vote on them."""

    def subject(vote: Vote) -> str:
        answers = sorted(answer.model_dump_json() for answer in vote.answers)
        return repr((vote.voter, vote.messages, answers)) if vote.messages else vote.id

    return list({subject(vote): vote for vote in _latest(votes) if vote.choice}.values())


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The rates that fit at 95%. Unlike the normal approximation, it holds for few trials and near 0 and 1."""
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    margin = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(0, centre - margin), min(1, centre + margin)


def _latest(votes: Sequence[Vote]) -> list[Vote]:
    return sorted({vote.id: vote for vote in votes}.values(), key=lambda vote: vote.time)


def _win_rates(counted: Sequence[Vote], history: Sequence[Vote]) -> Table:
    """Blind votes are counted apart. One that was changed was cast with the names in view."""
    first_choices = {vote.id: vote.choice for vote in reversed(history)}
    tallies = defaultdict[tuple[str, str, bool], Counter[str | tuple[str]]](Counter)
    for vote in counted:
        if len(vote.answers) == 2:
            one, other = sorted(answer.author for answer in vote.answers)
            is_blind = vote.blind and vote.choice == first_choices[vote.id]
            tallies[one, other, is_blind][(vote.ranked[0].author,) if vote.ranked else vote.choice] += 1
    rows = [["Model", "Against", "Blind", "Wins", "Losses", "Ties", "Neither", "Win rate", "95% interval"]]
    for (one, other, is_blind), tally in sorted(tallies.items()):
        leader, rival = (other, one) if tally[other,] > tally[one,] else (one, other)
        counts = [tally[leader,], tally[rival,], tally["tie"], tally["neither"]]
        rows.append([leader, rival, "yes" if is_blind else "no", *map(str, counts), *_rate(*counts[:2])])
    return Table(title="Side by side", rows=rows)


def _thumbs(counted: Sequence[Vote]) -> Table:
    tally = Counter((vote.answers[0].author, vote.choice) for vote in counted if len(vote.answers) == 1)
    rows = [["Model", "Up", "Down", "Share up", "95% interval"]]
    for author in sorted({author for author, _ in tally}):
        up, down = tally[author, "up"], tally[author, "down"]
        rows.append([author, str(up), str(down), *_rate(up, down)])
    return Table(title="Thumbs", rows=rows)


def _comments(votes: Sequence[Vote]) -> Table:
    newest = [vote for vote in reversed(_latest(votes)) if vote.comment]
    rows = [[f"{vote.time:%Y-%m-%d}", vote.answers[0].author, vote.choice, vote.comment] for vote in newest[:COMMENTS]]
    title = f"The newest {COMMENTS} of {len(newest):,} comments" if len(newest) > COMMENTS else "Comments"
    return Table(title=title, rows=[["Day", "Model", "Thumb", "Comment"], *rows])


def _rate(successes: int, failures: int) -> list[str]:
    if not (trials := successes + failures):
        return ["", ""]
    low, high = wilson_interval(successes, trials)
    return [f"{successes / trials:.0%}", f"{low:.0%} to {high:.0%}"]
