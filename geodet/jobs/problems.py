"""Tells a job's sender which files gave no result, and with which inputs each can be run again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from geodet.errors import InputError
from geodet.jobs.wording import corrections_for

Problem = dict[str, Any]
"""`messages`, one for each file. If inputs could correct them, `corrections` names those, and `inputs` holds all the
others for a job of these files alone."""


class UnusableScenesError(InputError):
    """No scene of a job can be run as it is."""

    def __init__(self, error: InputError, problems: list[Problem]) -> None:
        super().__init__(error.where, error.cause, error.fix)
        self.problems = problems


def find_problems(
    failures: Sequence[str], sent_as: Mapping[Path, Sequence[str]], inputs: Mapping[str, Any]
) -> list[Problem]:
    """`sent_as` holds the hrefs behind each scene. Files with the same advice are one problem.

    A correction applies to every scene of a job, so those that were fine must be left out of the next.
    """
    problems: dict[str, Problem] = {}
    for message in failures:
        hrefs = next((hrefs for path, hrefs in sent_as.items() if message.startswith(f"{path}:")), ())
        corrections = corrections_for(message) if hrefs else []
        advice = message.rpartition(". ")[2] if corrections else ""
        problem = problems.setdefault(advice, {"messages": [], "corrections": corrections})
        problem["messages"].append(message)
        if corrections:
            again = problem.setdefault("inputs", {**inputs, "scene": []})
            again["scene"] += [href for href in hrefs if href not in again["scene"]]
    return list(problems.values())
