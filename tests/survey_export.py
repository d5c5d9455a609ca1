"""A simulated survey as Qualtrics exports it, with long questions and screened-out respondents."""

import csv

import numpy as np
import pandas as pd

QUESTION = (
    "Thinking about the next time that you choose a broadband provider for your household, please "
    "rank the following from the most important to the least important."
)
ITEMS = [
    "The monthly price, including line rental and any set-up charges",
    "The monthly price, including television and mobile bundles",
    "Download speed",
    "Reliability in the evening",
    "Customer service",
    "Contract length",
    "A free router",
    "Recommendations from friends and family",
    "Parental controls",
]
REGIONS = [
    "North East and Yorkshire",
    "North West (including Merseyside)",
    "The Midlands",
    "Greater London and the Home Counties",
    "South West",
    "Scotland, Wales or Northern Ireland",
    "Somewhere else",
]
DEVICES = ["Games console", "Smart television", "Laptop", "Tablet", "Smart speaker", "Doorbell"]
OWNS = "Which of the following devices does anyone in your household use? Select all that apply."
AGREES = "To what extent do you agree or disagree with each of the following statements about us?"
SCALE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
TOPICS = ["billing", "installation", "repairs", "the website", "the app", "the call centre"]


def simulate(n_rows=900, seed=0):
    """The answers under their codes, and each code's wording. Every third row is screened out."""
    rng = np.random.default_rng(seed)
    wording = {"StartDate": "Start Date", "Finished": "Finished", "ResponseId": "Response ID"}
    answers = {
        "StartDate": pd.date_range("2025-03-01", periods=n_rows, freq="17min"),
        "Finished": rng.random(n_rows) < 0.9,
        "ResponseId": [f"R_{row:06}" for row in range(n_rows)],
    }

    def ask(code, text, values):
        wording[code] = text
        answers[code] = values

    is_screened = np.arange(n_rows) % 3 == 2
    screener = "Are you the person in your household who decides which broadband provider to use?"
    ask("Q1", screener, np.where(is_screened, "No", "Yes"))
    ask("Q2", "How old were you on your last birthday, in years?", rng.integers(18, 80, n_rows))
    home = "In which part of the country is the home where you spend most of the year?"
    ask("Q3", home + " - Selected Choice", rng.choice(REGIONS, n_rows))
    for number, device in enumerate(DEVICES, 1):
        ask(f"Q4_{number}", f"{OWNS} - {device}", np.where(rng.random(n_rows) < 0.4, device, None))

    tastes = rng.gumbel(np.linspace(1.6, 0, len(ITEMS)), size=(n_rows, len(ITEMS)))
    tastes[:, 2] += 1.5 * pd.notna(answers["Q4_1"])
    tastes[:, 4] += 0.04 * (answers["Q2"] - 50)
    tastes[:, 3] += 1.5 * np.isin(answers["Q3"], REGIONS[4:6])
    tastes[:, 6:] += 5 * (rng.random((n_rows, 1)) < 0.25)
    for number, ranks in enumerate((-tastes).argsort().argsort().T + 1):
        ask(f"Q5_{number + 1}", f"{QUESTION} - {ITEMS[number]}", ranks)

    for number in range(1, 16):
        statement = f"Statement {number} describes how the company treats people like me"
        ask(f"Q6_{number}", f"{AGREES} - {statement}", rng.choice(SCALE, n_rows))
    for number, topic in enumerate(TOPICS, 7):
        text = (
            f"Thinking back over the last twelve months, how satisfied have you been with {topic}?"
        )
        ask(f"Q{number}", text, rng.choice(["Satisfied", "Unsatisfied", "Did not use"], n_rows))
    weights = rng.lognormal(0, 0.5, n_rows)
    ask("weight", "weight", (weights / weights[~is_screened].mean()).round(4))

    frame = pd.DataFrame(answers).astype(object)
    frame.loc[is_screened, "Q2":] = None
    return frame, wording


def write_export(path, frame, wording):
    with open(path, "w", newline="", encoding="utf-8") as stream:
        ids = [f'{{"ImportId":"{code}"}}' for code in wording]
        csv.writer(stream).writerows([list(wording), list(wording.values()), ids])
        frame.to_csv(stream, header=False, index=False)
    return path
